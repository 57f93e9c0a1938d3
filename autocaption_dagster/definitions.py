"""The Dagster code location, for the home that AUTOCAPTION_HOME names."""

import json
import os
from functools import partial

import dagster as dg

from autocaption_dagster.assets import ASSETS
from autocaption_dagster.home import SET_VARIABLE, WATCH_VARIABLE, Home
from autocaption_dagster.jobs import JOBS
from autocaption_dagster.jobs.automation import build_automation
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.resources import build_resources, s3_client
from autocaption_dagster.settings.layers import Layer


def build_definitions(
    home: Home, overrides: Layer | None = None, *, watch: bool = False
) -> dg.Definitions:
    settings = home.settings(overrides)
    open_pipeline = partial(Pipeline, home, overrides, connect=s3_client)
    sensors, schedules = build_automation(open_pipeline, settings.watch, watch)
    return dg.Definitions(
        assets=ASSETS,
        jobs=JOBS,
        sensors=sensors,
        schedules=schedules,
        resources=build_resources(home, settings),
        executor=dg.in_process_executor,  # A process for each step would reload the models.
    )


@dg.definitions
def defs() -> dg.Definitions:
    overrides = json.loads(os.environ.get(SET_VARIABLE, "{}"))
    return build_definitions(Home.at(), overrides, watch=os.environ.get(WATCH_VARIABLE) == "1")
