"""Building one partition: its rows from those upstream, and the manifest that commits them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest, digest_rows
from autocaption_dagster.pipeline.failures import Failures
from autocaption_dagster.pipeline.runner import (
    AllRows,
    Outputs,
    Work,
    by_video,
    entry_of,
    row_finder,
    run_videos,
)
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.pipeline.stages.stage import Task
from autocaption_dagster.settings.models import WATCHING, ModelSettings
from autocaption_dagster.store.manifest import INDEX, Entry, Head, Manifest, Partition
from autocaption_dagster.store.tables import Output, Row, Table

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.pipeline import Pipeline


class Build:
    def __init__(self, pipeline: "Pipeline", partition: Partition, *, retry: bool = False) -> None:
        self.pipeline, self.partition, self.store = pipeline, partition, pipeline.store
        self._stage, self._status, self.retry = STAGES[partition.table], pipeline.status(), retry
        needed = {source: self._status.head(source) for source in self._status.sources(partition)}
        self._needed = [head for head in needed.values() if head]
        self._missing = [source for source, head in needed.items() if not head]
        for read in self._stage.inputs:
            if not read.optional and all(
                h.partition.table != read.table.name for h in self._needed
            ):
                lacking = (source for source in self._missing if source.table == read.table.name)
                raise UserError(f"{partition} reads {next(lacking, INDEX)}, which is not built yet")
        optional = map(self._status.head, self._status.sources(partition, optional=True))
        self._upstream = [*self._needed, *filter(None, optional)]
        self.recipe = pipeline.recipe(partition, pin=True)

    def heads(self, table: Table) -> list[Head]:
        """Of the partitions of an upstream table that this one reads."""
        return [head for head in self._upstream if head.partition.table == table.name]

    def manifests(self, table: Table) -> Iterator[Manifest]:
        return filter(None, (self._status.manifest(head.partition) for head in self.heads(table)))

    def rows(self, table: Table) -> list[Row]:
        return [row for head in self.heads(table) for row in self.store.rows(head)]

    def index(self, rows: list[Row], source: str) -> Manifest:
        entries = {}
        for video, own in by_video(row for row in rows if row["path"]).items():
            listed = [[row[key] for key in ("genre", "group", "alias")] for row in own]
            files = [(row["path"], row["fault"]) for row in own]
            content = digest(files, listed) if any(map(any, listed)) else digest(files)
            entries[video] = Entry(content, content, own[0]["batch"], own[0]["split"])
        return self.commit(rows, videos=entries, source=source)

    def from_upstream(self) -> Manifest:
        self.pipeline.roles.ledger.stage = self.partition.table, self.recipe.id
        if self._stage.gather:
            _refuse_mixing(self._needed)
            return self._stage.gather(self)
        return self._batch()

    def outputs(
        self,
        fingerprints: dict[str, str],
        work: Work,
        watchers: Iterable[ModelSettings],
        has_worked: Callable[[], bool],
    ) -> Outputs:
        """Each video's `work`, stored or new. `watchers` are the models that will look at them.

        `has_worked` says whether the same work has ever been done on another video.
        """

        async def paid(video: str) -> Output:
            try:
                return await work(video)
            finally:
                self.pipeline.save_spending(after_s=1)

        # A model in this process keeps one video's prefix at a time.
        alone = any(model.in_process for model in watchers)
        at_once = 1 if alone else self.pipeline.settings.videos_in_flight
        roles, find = self.pipeline.roles, self.pipeline.video_finder()
        failures = Failures(roles.ledger.videos, has_worked, lambda video: find(video).address)
        return roles.run(
            run_videos(
                self.store, self.partition, fingerprints, paid, at_once, self.retry, failures
            )
        )

    def commit(
        self,
        rows: list[Row] | AllRows,
        *,
        videos: Mapping[str, Entry] | None = None,
        drops: Mapping[str, int] | None = None,
        source: str = "",
    ) -> Manifest:
        # Where two sources disagree on an earlier stage, the first one read is right.
        inherited = {t: r for head in reversed(self._upstream) for t, r in head.recipes.items()}
        missing = {lacking.batch for lacking in self._missing if lacking.batch}
        manifest = Manifest(
            partition=self.partition,
            recipes=inherited | {self.partition.table: self.recipe},
            upstream=[(head.partition, head.version) for head in self._upstream],
            outside=self._status.outside_hash(self.partition.table),
            source=source,
            missing=sorted(missing.union(*(head.missing for head in self._needed))),
            videos=dict(videos or {}),
            drops=dict(drops or {}),
            content=digest_rows(rows),
            rows=sum(1 for _ in rows),
            run_id=self.pipeline.run_id,
        )
        self.pipeline.save_spending()
        self.store.commit(manifest, rows)
        return manifest

    def _has_worked(self) -> bool:
        table = self.partition.table
        built = self.store.heads(table)
        return any(head.rows and head.recipes[table].id == self.recipe.id for head in built)

    def _batch(self) -> Manifest:
        partition, stage, pipeline = self.partition, self._stage, self.pipeline
        settings = pipeline.settings
        assert stage.reads
        [upstream], wanted = self.heads(stage.reads), self._status.due(partition, self.recipe)
        read = self.store.read_stage_columns(upstream)
        of_batch = pc.field("batch") == partition.batch
        inputs = row_finder(read if upstream.partition.batch else read.filter(of_batch))
        find, outside = pipeline.video_finder(), self._status.outside(partition.table)

        async def work(video: str) -> Output:
            assert stage.work
            place = find(video), wanted[video][1].split, inputs(video), partition.threshold
            task = Task(*place, pipeline.home, settings, pipeline.roles, outside.get(video))
            output = await stage.work(task)
            pipeline.roles.ledger.count_video()
            return output

        watching = [role for role in stage.needs(settings).roles if role in WATCHING]
        watchers = [model for role in watching for model in settings.cast(role)]
        fingerprints = {video: own[0] for video, own in wanted.items()}
        outputs = self.outputs(fingerprints, work, watchers, self._has_worked)
        entries = {video: entry_of(*wanted[video], outputs[video]) for video in sorted(wanted)}
        held_out = sum(entry.split == "test" for entry in self._status.inputs(partition).values())
        drops = {"test video": held_out} if stage.train_only and held_out else {}
        return self.commit(AllRows(outputs), videos=entries, drops=drops)


def _refuse_mixing(sources: list[Head]) -> None:
    firsts: dict[object, Head] = {}
    for other in sources:
        first = firsts.setdefault(other.partition._replace(batch=None), other)
        for table, recipe in other.recipes.items():
            if changes := recipe.changes_since(first.recipes[table]):
                raise UserError(
                    f"{first.partition.batch} and {other.partition.batch} were built differently "
                    f"({table}: {changes[0]}); bring both up to date with `autocaption run`"
                )
