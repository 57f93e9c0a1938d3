"""One asset for each stage. The work, and what is skipped, is the pipeline's business."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import dagster as dg
from dagster._core.definitions.data_version import CODE_VERSION_TAG

from autocaption_dagster.assets.checks import check_results, check_specs
from autocaption_dagster.assets.history import History
from autocaption_dagster.assets.loading import TABLE_LOADER
from autocaption_dagster.assets.metadata import column_schema, log_outcome, metadata
from autocaption_dagster.assets.partitions import (
    dependencies,
    partition_of,
    partitioning,
    register_batches,
)
from autocaption_dagster.pipeline.asset_checks import faults_in
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.resources import PIPELINE
from autocaption_dagster.resources.failures import user_errors_as_failures
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.store.tables.videos import VIDEO_INDEX

# Dagster does not yet call these two stable: a mapping from batch-by-threshold to either alone,
# and a check for each partition.
warnings.filterwarnings("ignore", ".*MultiToSingleDimensionPartitionMapping", dg.BetaWarning)
warnings.filterwarnings("ignore", ".*partitions_def on an AssetCheckSpec", dg.PreviewWarning)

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
    wait: bool = False
    """Leave a file that may still be arriving for next time."""
    retry: bool = False
    """Try again the videos that could not be decoded."""
    followed: bool = False
    """Each batch that this changes is about to be rebuilt, so none is marked as unsynced."""


class RetryConfig(dg.Config):
    retry: bool = False
    """Try again the videos that are quarantined, or that a role failed on."""


def build_assets(
    prefix: Prefix,
    settings: Settings,
    built: Sequence[str],
    code_versions: Mapping[str, str],
) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """A table that is not `built` is in the graph, but the graph's buttons pass it by."""

    def options(name: str) -> dict[str, Any]:
        table = TABLES[name]
        return {
            "key": prefix.key(name),
            "deps": dependencies(STAGES[name], prefix, settings),
            "description": f"A row is {table.row}.",
            "group_name": prefix.text or "autocaption",
            "kinds": {"parquet"},
            "code_version": code_versions.get(name),
            "partitions_def": partitioning(table, prefix, settings.thresholds),
            "metadata": {"dagster/column_schema": column_schema(table)},
        }

    def define(name: str) -> dg.AssetsDefinition | dg.AssetSpec:
        own, loader = options(name), prefix.name(TABLE_LOADER)
        if name not in (VIDEO_INDEX.name, *built):
            own["description"] += " `[build]` has it turned off."
            return dg.AssetSpec(**own).with_io_manager_key(loader)
        asset = dg.asset(
            **own,
            check_specs=check_specs(name, own["key"], own["partitions_def"]),
            required_resource_keys={prefix.name(PIPELINE)},
            io_manager_key=loader,
        )
        return cast(dg.AssetsDefinition, asset(index if name == VIDEO_INDEX.name else stage))

    def index(context: dg.AssetExecutionContext, config: IndexConfig) -> Result:
        pipeline: Pipeline = getattr(context.resources, prefix.name(PIPELINE))
        with user_errors_as_failures():
            manifest = pipeline.index(**config.model_dump(exclude={"followed"}))
            register_batches(context.instance, pipeline, prefix)
            history = History(context.instance, prefix, pipeline.settings.thresholds)
            version = history.index_version(manifest, pipeline.status(), followed=config.followed)
            return _result(context, manifest, pipeline, version)

    def stage(context: dg.AssetExecutionContext, config: RetryConfig) -> Result:
        pipeline: Pipeline = getattr(context.resources, prefix.name(PIPELINE))
        with user_errors_as_failures():
            partition = partition_of(TABLES[context.asset_key.path[-1]], context.partition_key)
            manifest = pipeline.materialize(partition, retry=config.retry)
            return _result(context, manifest, pipeline, manifest.version)

    return [define(name) for name in STAGES]


def _result(
    context: dg.AssetExecutionContext, manifest: Manifest, pipeline: Pipeline, data_version: str
) -> Result:
    log_outcome(manifest, pipeline, context)
    status = pipeline.status()
    return dg.MaterializeResult(
        metadata=metadata(manifest, status),
        data_version=dg.DataVersion(data_version),
        check_results=check_results(faults_in(manifest, status)),
        # The definition's is for the settings at load, which this run may not have had.
        tags={CODE_VERSION_TAG: pipeline.code_version(manifest.partition.table, manifest.recipes)},
    )
