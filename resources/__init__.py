"""The configurable resources, and the pipeline that they add up to."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.resources.failures import user_errors_as_failures
from autocaption_dagster.resources.liveness import alive
from autocaption_dagster.resources.overrides import Inference, Method, TableStore, VideoSource
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings.operation import S3Settings

__all__ = ["Inference", "Method", "TableStore", "VideoSource", "pipeline_resource", "s3_client"]

PIPELINE = "pipeline"


def s3_client(settings: S3Settings) -> Any:
    from dagster_aws.s3 import S3Resource

    return S3Resource(**settings.model_dump()).get_client()


def pipeline_resource(
    prefix: Prefix, names: list[str], open_pipeline: Callable[[Mapping[str, Any], str], Pipeline]
) -> dg.ResourceDefinition:
    """It reads the settings as they are at launch, under the resources with these `names`."""

    @dg.resource(
        required_resource_keys=set(map(prefix.name, names)), description="Runs the stages."
    )
    def pipeline(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.run and context.instance
        launched = {name: getattr(context.resources, prefix.name(name)) for name in names}
        with user_errors_as_failures():
            opened = open_pipeline(launched, context.run.run_id)
        with alive(context.instance, opened, context.run.run_id), opened:
            yield opened

    return pipeline


def lent(pipeline: Pipeline) -> dg.ResourceDefinition:
    """For a run that another starts in its own process, so that the models stay loaded."""

    @dg.resource
    def borrowed(context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.run and context.instance
        with alive(context.instance, pipeline, context.run.run_id):
            yield pipeline

    return borrowed
