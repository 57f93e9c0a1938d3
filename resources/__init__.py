"""The settings as Dagster resources, and the pipeline that they add up to."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.resources.launchpad import config_fields, user_errors_as_failures
from autocaption_dagster.resources.liveness import alive
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.layers import merge
from autocaption_dagster.settings.operation import S3Settings

_RESOURCES = {
    "source": (
        "Where videos come from, and their batches and split.",
        "videos batch_size test_share limits watch",
    ),
    "store": ("Where tables and adapters are kept, and the way to S3.", "store s3"),
    "models": (
        "The model in each role, and where they run.",
        "device videos_in_flight budget feature_cache_gb models roles",
    ),
}
_PLACED = {"profile", *(key for _, keys in _RESOURCES.values() for key in keys.split())}
_RESOURCES["method"] = (
    "What is built, and how.",
    " ".join(key for key in Settings.model_fields if key not in _PLACED),
)


def s3_client(settings: S3Settings) -> Any:
    from dagster_aws.s3 import S3Resource

    return S3Resource(**settings.model_dump()).get_client()


def build_resources(home: Home, settings: Settings) -> dict[str, dg.ResourceDefinition]:
    """`settings` are the defaults, which one run may change in the Launchpad."""
    fields = config_fields(settings)

    @dg.resource(required_resource_keys=set(_RESOURCES), description="Runs the stages.")
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        chosen = merge(*(getattr(context.resources, name) for name in _RESOURCES))
        with user_errors_as_failures():
            assert context.run and context.instance
            chosen |= {"profile": settings.profile}
            opened = Pipeline(home, chosen, context.run.run_id, s3_client)
        with alive(context.instance, opened), opened:
            yield opened

    def own_config(context: dg.InitResourceContext) -> Any:
        return context.resource_config

    return {"pipeline": pipeline} | {
        name: dg.ResourceDefinition(own_config, {key: fields[key] for key in keys.split()}, about)
        for name, (about, keys) in _RESOURCES.items()
    }
