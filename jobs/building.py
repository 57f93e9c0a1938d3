"""Jobs that go through many partitions in one process, and so load each model once."""

from collections.abc import Iterable

import dagster as dg

from autocaption_dagster.assets.checks import check_results
from autocaption_dagster.assets.metadata import metadata
from autocaption_dagster.assets.partitions import key_of, register
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.invariants import checked
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.progress import log
from autocaption_dagster.resources.launchpad import user_errors_as_failures
from autocaption_dagster.store.manifest import Manifest

TRAINING_QUEUE = {"dagster-celery/queue": "training"}
FAILURE = ".dagster/autocaption-failure"  # For the next tick to repeat. The UI hides such a tag.


class BuildConfig(dg.Config):
    until: str | None = None
    """Build only this table, and what it needs."""
    batches: list[str] | None = None
    """Build only these batches."""
    limit: int | None = None
    """New videos are taken in only until the home holds this many."""
    retry: bool = False
    """Try quarantined videos again."""
    accept_removals: bool = False
    """Go on though more than limits.removed_share of the videos have left the source."""


class CatchUpConfig(dg.Config):
    tables: list[str]
    """With none, it takes in the files that have arrived whole."""
    batches: list[str] | None = None
    thresholds: list[float] | None = None


@dg.op
def build(
    context: dg.OpExecutionContext, config: BuildConfig, pipeline: dg.ResourceParam[Pipeline]
) -> None:
    with user_errors_as_failures():
        _record(context, pipeline, pipeline.steps(None, **config.model_dump()))


@dg.op
def new_work(
    context: dg.OpExecutionContext, config: CatchUpConfig, pipeline: dg.ResourceParam[Pipeline]
) -> None:
    built = pipeline.updates(config.tables, config.batches, config.thresholds, new_only=True)
    with user_errors_as_failures():
        try:
            _record(context, pipeline, built if config.tables else [pipeline.index(wait=True)])
        except UserError as error:
            context.instance.add_run_tags(context.run.run_id, {FAILURE: str(error)})
            raise


@dg.job(tags=TRAINING_QUEUE)
def build_all() -> None:
    """Brings every table up to date, as `autocaption run` does. It can start from an empty home."""
    build()


@dg.job
def catch_up() -> None:
    """What the sensor and the schedule launch. It never redoes finished work."""
    new_work()


def _record(
    context: dg.OpExecutionContext, pipeline: Pipeline, manifests: Iterable[Manifest]
) -> None:
    """Tells Dagster of each partition as its own asset would have."""
    register(context.instance, pipeline)  # A threshold may be new.
    for manifest, faults in checked(manifests, pipeline):
        stage = STAGES[table := manifest.partition.table]
        if stage.reads is None:
            register(context.instance, pipeline)
        versions = {"data_version": manifest.version, "code_version": str(stage.code_version)}
        context.log_event(
            dg.AssetMaterialization(
                table,
                metadata=metadata(manifest, pipeline),
                partition=key_of(manifest.partition),
                tags={f"dagster/{name}": version for name, version in versions.items()},
            )
        )
        _report(manifest, pipeline)
        for result in check_results(manifest, faults):
            name, severity, why = result.check_name or "", result.severity, result.description
            evaluation = dg.AssetCheckEvaluation(
                dg.AssetKey(table), name, result.passed, result.metadata, None, severity, why
            )
            context.log_event(evaluation)  # type: ignore[arg-type]  # Its hint leaves this one out.


def _report(manifest: Manifest, pipeline: Pipeline) -> None:
    drops = ", ".join(f"{reason} ({n})" for reason, n in manifest.all_drops.most_common())
    rows = f"{manifest.rows} row{'s' * (manifest.rows != 1)}"
    log.info("%s: %s%s", manifest.partition, rows, f"; left out: {drops}" if drops else "")
    if quarantined := {v: entry for v, entry in manifest.videos.items() if entry.quarantined}:
        find = pipeline.video_finder()
        for video, entry in quarantined.items():
            log.warning("Quarantined %s: %s", find(video).address, ", ".join(entry.drops))
