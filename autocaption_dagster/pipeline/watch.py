"""What automation should start now: new videos' work, and retraining. It never redoes work."""

from math import ceil
from typing import NamedTuple

from autocaption_dagster.errors import some_of
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.index import differs, settled
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.removals import Removals
from autocaption_dagster.pipeline.stages import STAGES, tables_to_build
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.store.damage import damaged_partitions
from autocaption_dagster.store.manifest import INDEX, Partition
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.training import PREFERENCE_PAIRS
from autocaption_dagster.video.source import File


class RunRequest(NamedTuple):
    name: str  # Two with one name never run at once.
    state: str  # The same for as long as a run has changed nothing.
    tables: list[str]  # With none, the index.
    batches: list[str] | None = None
    thresholds: list[float] | None = None


class TickResult(NamedTuple):
    requests: list[RunRequest]
    why_not: str


def arrivals(pipeline: Pipeline) -> TickResult:
    """The index if the source has changed, and each batch that has new or removed videos."""
    if damage := _damage(pipeline):
        return TickResult([], damage)
    skipped: list[str] = []
    listed = pipeline.open_source(skipped=lambda path, _: skipped.append(path))
    before = pipeline.index_rows()
    files = settled(listed, before, pipeline.settings.watch.settle_s)
    changed = bool(files) and differs(files, before)
    if changed and (refusal := _removals(pipeline, listed, before)):
        return TickResult([], refusal)
    requests = (
        [RunRequest("index", digest([(f.path, f.stamp) for f in files]), [])] if changed else []
    )
    status, tables = pipeline.status(), _tables(pipeline, by_sensor=True)
    ready = [p for table in tables for p in status.partitions(table) if status.ready(p)]
    free = [partition for partition in ready if not status.redoes(partition)]
    batches = sorted({partition.batch for partition in free if partition.batch})
    if free and not batches:  # A batch's run ends with the pairs, so only now do they need a run.
        batches = [""]
    for batch in batches:
        partitions = [partition for partition in free if (partition.batch or "") == batch]
        requests.append(
            RunRequest(
                batch or "pairs", _state(status, partitions), tables, [batch] if batch else []
            )
        )
    arriving = "Waiting for files that are still being written." if files != listed else None
    why_not = _held(status, [INDEX, *ready]) or arriving or "Nothing is new."
    return TickResult(requests, f"{why_not} Skipped {some_of(skipped)}." if skipped else why_not)


def retraining(pipeline: Pipeline) -> TickResult:
    """The checkpoints and rankings of each threshold whose pairs have grown enough."""
    if damage := _damage(pipeline):
        return TickResult([], damage)
    if source := pipeline.stated_source():
        listed = pipeline.open_source(source, skipped=lambda *_: None)
        if refusal := _removals(pipeline, listed, pipeline.index_rows()):
            return TickResult([], refusal)
    status, tables = pipeline.status(), _tables(pipeline, by_sensor=False)
    requests, why_not = [], []
    for threshold in pipeline.settings.thresholds:
        partitions = [Partition(table, threshold=threshold) for table in tables]
        ready = list(filter(status.ready, partitions))
        # The rankings wait for the checkpoints, lest each new video cost a round of captions.
        trained = [partition for partition in partitions if STAGES[partition.table].trains]
        waits = {p: why for p in trained if (why := _wait(p, pipeline, status))}
        free = [p for p in ready if p not in waits and not status.redoes(p)]
        if free and not (trained and len(waits) == len(trained)):
            wanted = [partition.table for partition in partitions if partition not in waits]
            requests.append(
                RunRequest(str(threshold), _state(status, free), wanted, [], [threshold])
            )
        why_not += [_held(status, [INDEX, *ready]) or next(iter(waits.values()), "")]
    return TickResult(requests, next(filter(None, why_not), "Nothing is new."))


def _damage(pipeline: Pipeline) -> str | None:
    return next((f"{damage}." for damage in damaged_partitions(pipeline.store).values()), None)


def _removals(pipeline: Pipeline, files: list[File], before: list[Row]) -> str | None:
    return Removals.at_least(before, files, pipeline.store, pipeline.settings.limits).refusal


def _tables(pipeline: Pipeline, *, by_sensor: bool) -> list[str]:
    return [
        table
        for table in tables_to_build(pipeline.settings, None)
        if by_sensor == (STAGES[table].table.by_batch or table == PREFERENCE_PAIRS.name)
    ]


def _wait(checkpoint: Partition, pipeline: Pipeline, status: Status) -> str | None:
    """Why a checkpoint is not worth training now. None as well if it is up to date."""
    sources, last = status.sources(checkpoint), status.head(checkpoint)
    if any(map(status.pending, sources)):
        return f"{checkpoint} waits for {sources[0].table} to be up to date."
    if last is None or not last.rows or not status.pending(checkpoint):
        return None
    now = sum(head.rows for head in map(status.head, sources) if head)
    then = sum(head.rows for read in last.upstream if (head := pipeline.store.head(*read)))
    needed = max(then + 1, ceil(round(then * (1 + pipeline.settings.watch.retrain_growth), 6)))
    if now >= needed:
        return None
    return f"{checkpoint} was trained on {then} rows; there are {now}, and it waits for {needed}."


def _held(status: Status, ready: list[Partition]) -> str | None:
    for partition in ready:
        if why := status.redoes(partition):
            return (
                f"{partition} is stale ({why}). Automation redoes nothing, so it waits for "
                "`autocaption run` or a backfill."
            )
    return None


def _state(status: Status, partitions: list[Partition]) -> str:
    heads = [status.head(source) for p in partitions for source in status.sources(p)]
    return digest(partitions, [head and head.version for head in heads])
