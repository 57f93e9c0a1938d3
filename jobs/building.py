"""Jobs that go through many partitions in one process, and so load each model once."""

from typing import Any

import dagster as dg

from autocaption_dagster.jobs.asset_runs import AssetRuns, job_of_asset_runs
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.store.manifest import INDEX

TRAINING_QUEUE = {"dagster-celery/queue": "training"}


class BuildConfig(dg.Config):
    until: str | None = None
    """Build only this table, and what it needs."""
    batches: list[str] | None = None
    """Build only these batches."""
    limit: int | None = None
    """New videos are taken in only until the home holds this many."""
    retry: bool = False
    """Try again the videos that are quarantined, or that a role failed on."""
    accept_removals: bool = False
    """Go on though more than limits.removed_share of the videos have left the source."""


class CatchUpConfig(dg.Config):
    tables: list[str]
    """With none, it takes in the files that have arrived whole."""
    batches: list[str] | None = None
    thresholds: list[float] | None = None


def build(runs: AssetRuns, config: BuildConfig) -> None:
    """Brings every table up to date, as `autocaption run` does. It can start from an empty home."""
    with runs.pipeline.running(config.until) as tables:
        options = config.model_dump(include={"limit", "retry", "accept_removals"})
        runs.materialize(INDEX, **options, followed=bool(tables) and config.batches is None)
        runs.update(tables, batches=config.batches, retry=config.retry)


def new_work(runs: AssetRuns, config: CatchUpConfig) -> None:
    """What the sensor and the schedule launch. It never redoes finished work."""
    if config.tables:
        runs.update(**config.model_dump(), new_only=True)
    else:
        runs.materialize(INDEX, wait=True, followed=True)


def build_all(prefix: Prefix) -> Any:
    return job_of_asset_runs("build_all", prefix, build, BuildConfig, TRAINING_QUEUE)


def catch_up(prefix: Prefix) -> Any:
    return job_of_asset_runs("catch_up", prefix, new_work, CatchUpConfig, {})
