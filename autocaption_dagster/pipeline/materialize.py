"""Runs a stage on one partition: over its videos one by one, or over all that it reads."""

from functools import partial

import pyarrow.compute as pc

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.build import Build, Upstream
from autocaption_dagster.pipeline.captioner import Captioner, captioner_of
from autocaption_dagster.pipeline.outputs import AllRows, entry_of, row_finder
from autocaption_dagster.pipeline.recipes import ADAPTER
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.pipeline.stages.stage import Task
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.settings.models import WATCHING
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.tables import Output


def upstream_of(partition: Partition, status: Status) -> Upstream:
    """Refuses a partition that reads a table of which nothing is built."""
    sources = {source: status.head(source) for source in status.sources(partition)}
    required = [head for head in sources.values() if head]
    missing = [source for source, head in sources.items() if not head]
    built = {head.partition.table for head in required}
    for read in STAGES[partition.table].inputs:
        if not read.optional and read.table.name not in built:
            lacking = (source for source in missing if source.table == read.table.name)
            raise UserError(f"{partition} reads {next(lacking, INDEX)}, which is not built yet")
    optional = [head for head in map(status.head, status.sources(partition, optional=True)) if head]
    return Upstream(required, optional, missing, status.external_hash(partition.table))


def run_stage(build: Build, status: Status) -> Manifest:
    stage = STAGES[build.partition.table]
    if stage.checkpoint(build.settings) and build.roles.ledger.stage[0] != stage.table.name:
        build.roles.loader.release()  # The adapter needs the device that other models hold.
    build.roles.ledger.stage = build.partition.table, build.recipe.id
    return stage.gather(build) if stage.gather else _run_batch(build, status)


def _run_batch(build: Build, status: Status) -> Manifest:
    partition, settings, stage = build.partition, build.settings, STAGES[build.partition.table]
    [upstream] = build.upstream.required
    read = build.store.read_stage_columns(upstream)
    if not upstream.partition.batch:
        read = read.filter(pc.field("batch") == partition.batch)
    rows_of, find = row_finder(read), build.videos.finder()
    due, external = status.due(partition, build.recipe), status.external(partition.table)
    captioner = _captioner(build) if stage.captions else None

    async def work(video: str) -> Output:
        assert stage.work
        _, entry = due[video]
        task = Task(
            video=find(video),
            split=entry.split,
            rows=rows_of(video),
            threshold=partition.threshold,
            home=build.home,
            settings=settings,
            roles=build.roles,
            external=external.get(video),
            captioner=captioner,
        )
        output = await stage.work(task)
        build.roles.ledger.count_video()
        return output

    async def prepare(video: str) -> None:
        assert stage.prepare
        await stage.prepare(find(video), build.roles, settings)

    watching = [role for role in stage.needs(settings).roles if role in WATCHING]
    outputs = build.outputs(
        {video: fingerprint for video, (fingerprint, _) in due.items()},
        work,
        watchers=[model for role in watching for model in settings.cast(role)],
        has_worked=partial(_has_worked, build),
        at_once=captioner.videos_at_once if captioner else None,
        prepare=prepare if stage.prepare else None,
    )
    entries = {video: entry_of(*due[video], outputs[video]) for video in sorted(due)}
    held_out = sum(entry.split == "test" for entry in status.inputs(partition).values())
    drops = {"test video": held_out} if stage.train_only and held_out else {}
    return build.commit(AllRows(outputs), videos=entries, drops=drops)


def _captioner(build: Build) -> Captioner:
    checkpoint = STAGES[build.partition.table].checkpoint(build.settings)
    captioner = captioner_of(checkpoint, build.store, build.roles, build.settings)
    if checkpoint and not captioner.label.endswith(f"+{build.recipe.models.get(ADAPTER)}"):
        raise UserError(f"another run committed {checkpoint} meanwhile; run again")
    return captioner


def _has_worked(build: Build) -> bool:
    table = build.partition.table
    built = build.store.heads(table)
    return any(head.rows and head.recipes[table].id == build.recipe.id for head in built)
