"""A home's Dagster definitions, and the code location for the one that AUTOCAPTION_HOME names."""

import json
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from autocaption_dagster.assets import build_assets
from autocaption_dagster.assets.loading import TABLE_LOADER, table_loader
from autocaption_dagster.errors import UserError
from autocaption_dagster.home import SET_VARIABLE, WATCH_VARIABLE, Home
from autocaption_dagster.jobs import asset_jobs
from autocaption_dagster.jobs.automation import build_automation
from autocaption_dagster.jobs.building import build_all, catch_up
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES, tables_to_build
from autocaption_dagster.progress import log
from autocaption_dagster.resources import (
    PIPELINE,
    Inference,
    Method,
    TableStore,
    VideoSource,
    pipeline_resource,
    s3_client,
)
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings.layers import Layer, merge


def build_definitions(
    home: Home | Path | str,
    overrides: Layer | None = None,
    *,
    key_prefix: str | None = None,
    source: VideoSource | None = None,
    store: TableStore | None = None,
    inference: Inference | None = None,
    watch: bool = False,
) -> dg.Definitions:
    """They merge with a host's, and with those of another home that has another `key_prefix`."""
    place, prefix = home if isinstance(home, Home) else Home.at(home), Prefix(key_prefix)
    configurable = {
        "source": source or VideoSource(),
        "store": store or TableStore(),
        "models": inference or Inference(),
        "method": Method(),
    }

    def layer(resources: Mapping[str, Any]) -> Layer:
        # A Launchpad that sets one field of a resource would otherwise unset the others.
        given = [*configurable.values(), *resources.values()]
        return merge(overrides or {}, *(resource.layer() for resource in given))

    def open_pipeline(resources: Mapping[str, Any], run_id: str | None = None) -> Pipeline:
        return Pipeline(place, layer(resources), run_id, s3_client, resources["models"].start_model)

    settings, as_defined = place.settings(layer({})), partial(open_pipeline, configurable)
    built, automatic = tables_to_build(settings, None), catch_up(prefix)
    sensors, schedules = build_automation(prefix, automatic, as_defined, settings.watch, watch)
    resources = configurable | {
        PIPELINE: pipeline_resource(prefix, list(configurable), open_pipeline),
        TABLE_LOADER: table_loader(prefix),
    }
    return dg.Definitions(
        assets=build_assets(prefix, settings, built, _code_versions(as_defined)),
        jobs=[build_all(prefix), automatic, *asset_jobs(prefix, built)],
        sensors=sensors,
        schedules=schedules,
        resources={prefix.name(name): resource for name, resource in resources.items()},
    )


def _code_versions(open_pipeline: partial[Pipeline]) -> dict[str, str]:
    """A store that is out of reach must not keep a host's other definitions from loading."""
    try:
        pipeline = open_pipeline()
        return {table: pipeline.code_version(table) for table in STAGES}
    except UserError as error:
        log.warning("Every table will show as unsynced until a reload: %s", error)
        return dict.fromkeys(STAGES, "unknown")


@dg.definitions
def defs() -> dg.Definitions:
    overrides = json.loads(os.environ.get(SET_VARIABLE, "{}"))
    own = build_definitions(Home.at(), overrides, watch=os.environ.get(WATCH_VARIABLE) == "1")
    # For the runs that the asset graph launches, which belong to none of our jobs.
    return dg.Definitions.merge(own, dg.Definitions(executor=dg.in_process_executor))
