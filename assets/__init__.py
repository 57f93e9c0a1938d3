"""One asset for each stage. The work, and what is skipped, is the pipeline's business."""

import warnings
from typing import TYPE_CHECKING, Any, cast

import dagster as dg

from autocaption_dagster.assets.checks import check_results, check_specs
from autocaption_dagster.assets.metadata import column_schema, metadata
from autocaption_dagster.assets.partitions import dependency, partition_of, partitioning, register
from autocaption_dagster.pipeline.invariants import faults_in
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.pipeline.stages.stage import Stage
from autocaption_dagster.resources.launchpad import user_errors_as_failures
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.tables import Table
from autocaption_dagster.store.tables.videos import VIDEO_INDEX

# Dagster maps batch-by-threshold to either alone through a class that it still calls beta.
warnings.filterwarnings("ignore", ".*MultiToSingleDimensionPartitionMapping", dg.BetaWarning)

# With checks, Dagster takes this annotation only without its type argument.
if TYPE_CHECKING:
    Result = dg.MaterializeResult[None]
else:
    Result = dg.MaterializeResult


class IndexConfig(dg.Config):
    limit: int | None = None
    """New videos are taken in only until the home holds this many."""
    accept_removals: bool = False
    """Go on though more than limits.removed_share of the videos have left the source."""


class RetryConfig(dg.Config):
    retry: bool = False
    """Try quarantined videos again."""


def _options(table: Table) -> dict[str, Any]:
    return {
        "name": table.name,
        "description": f"A row is {table.row}.",
        "group_name": "autocaption",
        "kinds": {"parquet"},
        "code_version": str(STAGES[table.name].code_version),
        "partitions_def": partitioning(table),
        "check_specs": check_specs(table.name),
        "metadata": {"dagster/column_schema": column_schema(table)},
    }


@dg.asset(**_options(VIDEO_INDEX))
def video_index(
    context: dg.AssetExecutionContext, config: IndexConfig, pipeline: dg.ResourceParam[Pipeline]
) -> Result:
    with user_errors_as_failures():
        manifest = pipeline.index(limit=config.limit, accept_removals=config.accept_removals)
    register(context.instance, pipeline)
    return _result(manifest, pipeline)


def _partitioned_asset(stage: Stage) -> dg.AssetsDefinition:
    table = stage.table

    @dg.asset(deps=[dependency(table, read.table) for read in stage.inputs], **_options(table))
    def materialize(
        context: dg.AssetExecutionContext, config: RetryConfig, pipeline: dg.ResourceParam[Pipeline]
    ) -> Result:
        with user_errors_as_failures():
            partition = partition_of(table, context.partition_key)
            return _result(pipeline.materialize(partition, retry=config.retry), pipeline)

    return cast(dg.AssetsDefinition, materialize)


def _result(manifest: Manifest, pipeline: Pipeline) -> Result:
    return dg.MaterializeResult(
        metadata=metadata(manifest, pipeline),
        data_version=dg.DataVersion(manifest.version),
        check_results=check_results(manifest, faults_in(manifest, pipeline)),
    )


ASSETS = [video_index, *(_partitioned_asset(stage) for stage in STAGES.values() if stage.reads)]
