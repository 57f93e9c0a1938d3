"""Runs of the assets, one a partition, that share the process and the models of a parent run.

One Dagster run has one partition, so a job that goes through many starts a run for each.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from typing import Any

import dagster as dg
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.errors import DagsterAssetCheckFailedError

from autocaption_dagster.assets import build_assets
from autocaption_dagster.assets.history import History
from autocaption_dagster.assets.partitions import key_of, register_batches
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.asset_checks import require_sound
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.resources import PIPELINE, lent
from autocaption_dagster.resources.failures import user_errors_as_failures
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.store.manifest import Partition

PARENT = "autocaption/parent_run"
FAILURE = ".dagster/autocaption-failure"  # For the next tick to repeat. The UI hides such a tag.
Resources = Mapping[str, dg.ResourceDefinition]


class AssetRuns:
    def __init__(
        self,
        context: dg.OpExecutionContext,
        instance: dg.DagsterInstance,
        prefix: Prefix,
        graph: AssetGraph,
        resources: Resources,
    ) -> None:
        """`graph` and `resources` are the whole code location's, with a host's own checks."""
        self.pipeline: Pipeline = getattr(context.resources, prefix.name(PIPELINE))
        self._parent, self._instance = context.run, instance
        self._prefix, self._graph = prefix, graph
        self._resources, self._job = resources, cache(self._resolve_job)

    def update(self, tables: list[str], *, retry: bool = False, **which: Any) -> None:
        """Builds what is due, and shows Dagster what was built without it."""
        register_batches(self._instance, self.pipeline, self._prefix)
        history = History(self._instance, self._prefix, self.pipeline.settings.thresholds)
        for partition in self.pipeline.due(tables, retry=retry, also=history.is_behind, **which):
            self.materialize(partition, retry=retry)
            history.refresh()

    def materialize(self, partition: Partition, **config: object) -> None:
        parent, job = self._parent, self._job(partition.table, partition.threshold)
        op = self._prefix.key(partition.table).to_python_identifier()
        try:
            job.execute_in_process(
                {"ops": {op: {"config": config}}, "loggers": parent.run_config.get("loggers", {})},
                self._instance,
                partition_key=key_of(partition),
                tags={PARENT: parent.run_id},
                resources={self._prefix.name(PIPELINE): lent(self.pipeline)},
            )
        except DagsterAssetCheckFailedError as failed:
            status = self.pipeline.status()
            # Ours say what is wrong. Of a host's, Dagster gives only the name.
            require_sound(filter(None, [status.manifest(partition)]), status)
            raise UserError(f"{partition}: {failed}") from None

    def _resolve_job(self, table: str, threshold: float | None) -> dg.JobDefinition:
        key = self._prefix.key(table)
        defined = self._graph.get(key).is_materializable and threshold in (None, *self._thresholds)
        job = dg.define_asset_job(self._prefix.name(f"materialize_{table}"), [key])
        return job.resolve(self._graph if defined else self._own_graph, None, self._resources)

    @cached_property
    def _thresholds(self) -> list[float]:
        partitions = self._graph.get(self._prefix.key("preference_pairs")).partitions_def
        return [float(key) for key in partitions.get_partition_keys()] if partitions else []

    @cached_property
    def _own_graph(self) -> AssetGraph:
        """For a table or a threshold that this run asks for, and the code location does not."""
        assets = build_assets(self._prefix, self.pipeline.settings, list(STAGES), {})
        return dg.Definitions(assets, resources=self._resources).resolve_asset_graph()


def job_of_asset_runs(
    name: str,
    prefix: Prefix,
    work: Callable[[AssetRuns, Any], None],
    config: type[dg.Config],
    tags: Mapping[str, str],
) -> UnresolvedAssetJobDefinition:
    """A job whose one op is `work`."""

    def resolved(graph: AssetGraph, resources: Resources) -> dg.JobDefinition:
        @dg.op(
            name=prefix.name(work.__name__),
            config_schema=config.to_config_schema().as_field(),
            required_resource_keys={prefix.name(PIPELINE)},
        )
        def op(context: dg.OpExecutionContext) -> None:
            try:
                with _for_short_runs(context.instance) as instance, user_errors_as_failures():
                    runs = AssetRuns(context, instance, prefix, graph, resources)
                    work(runs, config(**context.op_config))
            except dg.Failure as failure:
                context.instance.add_run_tags(context.run.run_id, {FAILURE: str(failure)})
                raise

        @dg.job(
            name=prefix.name(name),
            description=work.__doc__,
            tags=tags,
            resource_defs=resources,
            executor_def=dg.in_process_executor,
        )
        def job() -> None:
            op()

        return job

    class Unresolved(UnresolvedAssetJobDefinition):
        """Dagster shows a location's merged graph only to an asset job, so this poses as one."""

        def resolve(
            self,
            asset_graph: AssetGraph,
            default_executor_def: Any = None,
            resource_defs: Any = None,
        ) -> dg.JobDefinition:
            return resolved(asset_graph, resource_defs)

    return Unresolved(prefix.name(name), dg.AssetSelection.assets())


def _for_short_runs(instance: dg.DagsterInstance) -> AbstractContextManager[dg.DagsterInstance]:
    # SQLAlchemy takes half a second to import, which loading the definitions need not wait for.
    from autocaption_dagster.resources.sqlite import is_quick, open_quickly

    return nullcontext(instance) if is_quick(instance) else open_quickly(instance.get_ref())
