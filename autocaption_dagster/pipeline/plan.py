"""What a run would do and cost. It calls no model and changes no table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autocaption_dagster.pipeline.estimate import Guess, Use, measured
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.preflight import readiness
from autocaption_dagster.pipeline.removals import Removals
from autocaption_dagster.pipeline.stages import STAGES, tables_to_build
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.settings.models import RoleSettings
from autocaption_dagster.store.damage import require_whole
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.evaluation import BENCHMARK_AUDIT, CAPTIONS, JUDGEMENTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.video.source import list_source

_AMOUNTS = ("calls", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Plan:
    work: list[Row]  # A row for each stage, role and model.
    checks: list[tuple[str, str | None]]  # Each thing checked, and what is wrong with it.
    cost: float
    budget_left: float | None
    leaving: list[str]  # The videos that have left the source, and would leave the tables.


def plan(
    pipeline: Pipeline,
    videos: Path | str | None = None,
    until: str | None = None,
    limit: int | None = None,
) -> Plan:
    tables, settings = tables_to_build(pipeline.settings, until), pipeline.settings
    require_whole(pipeline.store)
    listed = list_source(source := pipeline.source(videos), pipeline.storage)
    pipeline.ownership.require(source, listed)
    before = pipeline.index_rows()
    files = pipeline.indexer(listed, before, limit).foresee()
    removals = Removals.between(before, files, pipeline.store, settings.limits)
    present = {file["video_id"]: file for file in files if file["path"]}
    work = list(_work(pipeline, tables, present))

    cost, spent = sum(row["cost"] or 0 for row in work), pipeline.roles.loader.budget.spent()
    left = None if settings.budget is None else settings.budget - spent
    busy = [table for table in tables if any(row["stage"] == table for row in work)]
    found = readiness(settings, pipeline.roles, busy, len(present), pipeline.store.root)
    checks = list(dict.fromkeys(found))
    if removals.refusal:
        checks.insert(0, ("source", removals.refusal))
    if left is not None and cost > left:
        checks.append(("budget", f"the work would cost about {cost:.2f}, and {left:.2f} is left"))
    return Plan(work, checks, cost, left, removals.paths)


def _work(pipeline: Pipeline, tables: list[str], present: dict[str, Row]) -> Iterator[Row]:
    status = pipeline.status()
    left = {table: status.videos_left(table, present) for table in tables if STAGES[table].work}
    indexed = {v for batch in pipeline.store.manifests(RAW_VIDEOS.name) for v in batch.videos}
    feeding = (videos for table, videos in left.items() if not STAGES[table].captions)
    moving = any(feeding) or indexed != present.keys()

    def has_work(table: str) -> bool:
        if table in left:
            return bool(left[table])
        return moving or any(map(status.pending, status.partitions(table)))

    for table in left:
        checkpoint = STAGES[table].checkpoint(pipeline.settings)
        if checkpoint and checkpoint.table in tables and has_work(checkpoint.table):
            left[table] = status.videos_left(table, present, afresh=True)  # By a new adapter.
    busy = list(filter(has_work, tables))
    trains = any(STAGES[table].trains for table in busy)
    for table in busy:
        ranking = table not in left
        count = _ranked(pipeline, status, table, present, trains) if ranking else len(left[table])
        uses, basis = _uses(pipeline, table) if count else ({}, None)
        blank = dict.fromkeys(("videos", "role", "model", *_AMOUNTS, "cost", "basis"))
        for row in [_row(group, count) | {"basis": basis} for group in uses.values()] or [{}]:
            yield {"stage": table} | blank | {"videos": count or None} | row


def _ranked(
    pipeline: Pipeline, status: Status, table: str, present: dict[str, Row], trains: bool
) -> int:
    """The most videos that a stage of the ranking may work on. A new adapter captions them all."""
    tests = {v for v, file in present.items() if file["split"] == "test" and _scored(file)}
    if table == BENCHMARK_AUDIT.name:
        return min(len(present), pipeline.settings.audit.videos)
    if table not in (CAPTIONS.name, JUDGEMENTS.name):
        return 0
    counts = []
    for partition in status.partitions(table):
        head = None if trains or status.pending(partition) else status.head(partition)
        done = pipeline.store.read(head, ["video_id"])["video_id"].to_pylist() if head else []
        counts.append(len(tests - set(done)))
    return max(counts) if table == CAPTIONS.name else sum(counts)


def _scored(file: Row) -> bool:
    return not (file["leaked"] or file["better_copy"])


def _uses(pipeline: Pipeline, table: str) -> tuple[dict[object, list[Use]], str]:
    recipe = pipeline.recipe(Partition(table))
    ledger = pipeline.query(
        f"FROM model_calls WHERE recipe = '{recipe.id}' AND role <> 'embedder' AND videos > 0"
    )
    rows, roles = list(ledger.rows()), pipeline.roles
    models = {
        s.label: s.settings for r in RoleSettings.model_fields for s in roles.pinned(r, pin=False)
    }
    # Any other is the captioner with an adapter.
    models = (
        dict.fromkeys((row["model"] for row in rows), pipeline.settings.cast("captioner")[0])
        | models
    )
    uses, basis = measured(rows, models), "measured"
    # A run that mostly replayed stored replies says little about a new video.
    if not uses or sum(row["calls"] - row["cached"] / 2 for row in rows) < 0:
        uses, basis = list(Guess(pipeline.settings, roles.prompts).uses(table)), "guessed"
    grouped: dict[object, list[Use]] = defaultdict(list)
    for use in uses:
        grouped[use.role, use.model.name].append(use)
    return grouped, basis


def _row(uses: list[Use], videos: int) -> Row:
    amounts = {key: round(videos * sum(getattr(use, key) for use in uses)) for key in _AMOUNTS}
    cost = uses[0].model.cost(amounts["input_tokens"], amounts["output_tokens"])
    return {"role": uses[0].role, "model": uses[0].model.name, **amounts, "cost": round(cost, 4)}
