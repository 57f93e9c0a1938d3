"""What a stage is handed to build one partition, and the manifest that commits its rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.hashing import digest_rows
from autocaption_dagster.home import Home
from autocaption_dagster.models.cache import OWNER
from autocaption_dagster.pipeline.failures import Failures
from autocaption_dagster.pipeline.outputs import AllRows, Outputs, has_failed
from autocaption_dagster.pipeline.runner import Prepare, Work, preparing_ahead, run_videos
from autocaption_dagster.pipeline.spending import Spending
from autocaption_dagster.pipeline.stored import StoredWork
from autocaption_dagster.pipeline.videos import Videos
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.encoding import digest_table
from autocaption_dagster.store.manifest import Entry, Head, Manifest, Partition, Recipe
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import QUOTING, Output, Row, Table


@dataclass(frozen=True)
class Upstream:
    """What a partition reads."""

    required: list[Head]
    optional: list[Head]
    missing: list[Partition]  # Required, but not built yet.
    external_hash: str

    @property
    def heads(self) -> list[Head]:
        return [*self.required, *self.optional]


@dataclass(frozen=True, kw_only=True)
class Build:
    partition: Partition
    upstream: Upstream
    recipe: Recipe
    retry: bool
    run_id: str
    home: Home
    settings: Settings
    store: Store
    roles: Roles
    videos: Videos
    spending: Spending
    # These two depend on every stage's definition, so a stage cannot import them.
    require_sound: Callable[[Iterable[Manifest]], None]
    lineages: Callable[[list[Head]], list[Row]]

    def heads(self, table: Table) -> list[Head]:
        """The heads of the partitions of an upstream table that this one reads."""
        return [head for head in self.upstream.heads if head.partition.table == table.name]

    def manifests(self, table: Table) -> Iterator[Manifest]:
        return (self.store.version(head.partition, head.version) for head in self.heads(table))

    def rows(
        self, table: Table, wanted: pc.Expression | None = None, columns: Sequence[str] = ()
    ) -> list[Row]:
        """`columns` must include those that `wanted` reads."""
        names = columns or list(table.stage_columns)
        parts = (self.store.read(head, names) for head in self.heads(table))
        chosen = (part if wanted is None else part.filter(wanted) for part in parts)
        return [row for part in chosen for row in part.to_pylist()]

    def outputs(
        self,
        fingerprints: dict[str, str],
        work: Work,
        *,
        stored: StoredWork | None = None,
        watchers: Iterable[ModelSettings] = (),
        has_worked: Callable[[], bool] = lambda: False,
        takes_turns: bool = False,
        at_once: int | None = None,
        prepare: Prepare | None = None,
    ) -> Outputs:
        """Each video's `work`, stored or new. `watchers` are the models that will look at them.

        `has_worked` says whether the same work has ever been done on another video. Work that
        `takes_turns` has the device to itself, and then gives it back. `prepare` is a part of
        `work` that needs no model, and whose result is cached.
        """
        stored = stored or StoredWork(self.store, self.partition)
        outputs = stored.outputs(fingerprints)
        left = {
            video: fingerprint
            for video, fingerprint in fingerprints.items()
            if video not in outputs or (self.retry and has_failed(outputs[video]))
        }

        async def paid(video: str) -> Output:
            OWNER.set(None if self.partition.table in QUOTING else video)
            try:
                return await work(video)
            finally:
                self.spending.save(after_s=1)

        # A model in this process keeps one video's prefix at a time.
        alone = any(model.in_process for model in watchers)
        at_once = at_once or (1 if alone else self.settings.videos_in_flight)
        each = preparing_ahead(prepare, paid, left) if prepare and at_once == 1 else paid
        find = self.videos.finder()
        failures = Failures(self.roles.ledger.videos, has_worked, lambda video: find(video).address)
        make_room = self.roles.loader.release if left and takes_turns else lambda: None
        make_room()
        self.roles.run(run_videos(stored, left, each, outputs, at_once, failures))
        make_room()
        return outputs

    def commit(
        self,
        rows: list[Row] | AllRows | pa.Table,
        *,
        videos: Mapping[str, Entry] | None = None,
        drops: Mapping[str, int] | None = None,
        source: str = "",
    ) -> Manifest:
        # Where two sources disagree on an earlier stage, the first one read is right.
        inherited = {
            t: r for head in reversed(self.upstream.heads) for t, r in head.recipes.items()
        }
        missing = {lacking.batch for lacking in self.upstream.missing if lacking.batch}
        manifest = Manifest(
            partition=self.partition,
            recipes=inherited | {self.partition.table: self.recipe},
            upstream=[(head.partition, head.version) for head in self.upstream.heads],
            outside=self.upstream.external_hash,
            source=source,
            missing=sorted(missing.union(*(head.missing for head in self.upstream.required))),
            videos=dict(videos or {}),
            drops=dict(drops or {}),
            content=digest_table(rows) if isinstance(rows, pa.Table) else digest_rows(rows),
            rows=len(rows),
            run_id=self.run_id,
        )
        self.spending.save()
        self.store.commit(manifest, rows)
        return manifest
