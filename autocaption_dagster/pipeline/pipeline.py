"""One home's pipeline. Dagster's assets, the commands and Python callers all go through this."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self
from uuid import uuid4

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.files import expanded
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.models.interface import CustomModel
from autocaption_dagster.pipeline.asset_checks import require_sound
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.index import index_entries, settled
from autocaption_dagster.pipeline.indexer import Indexer
from autocaption_dagster.pipeline.lineage import lineage
from autocaption_dagster.pipeline.materialize import run_stage, upstream_of
from autocaption_dagster.pipeline.outputs import has_failed
from autocaption_dagster.pipeline.ownership import Ownership
from autocaption_dagster.pipeline.preflight import check_allowed
from autocaption_dagster.pipeline.rebuild import rebuilding, salvaged_index
from autocaption_dagster.pipeline.recipes import Recipes
from autocaption_dagster.pipeline.removals import Removals
from autocaption_dagster.pipeline.spending import Spending
from autocaption_dagster.pipeline.stages import STAGES, tables_to_build, tables_until
from autocaption_dagster.pipeline.status import Findings, Status
from autocaption_dagster.pipeline.videos import Videos
from autocaption_dagster.progress import log
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings.layers import Layer
from autocaption_dagster.storage import Connect, Storage, boto3_client, on_s3
from autocaption_dagster.store.damage import restore_logs
from autocaption_dagster.store.forgotten import Forgotten
from autocaption_dagster.store.manifest import INDEX, Head, Manifest, Partition, Recipe
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.store.verified import Verified
from autocaption_dagster.video.source import File, Skipped, list_source, name_skipped
from autocaption_dagster.video.video import Video

if TYPE_CHECKING:
    from autocaption_dagster.store.sql import Result


class Pipeline:
    """Use it in a `with`, which frees the models and records what they spent."""

    def __init__(
        self,
        home: Home | Path | str | None = None,
        overrides: Layer | None = None,
        run_id: str | None = None,
        connect: Connect = boto3_client,
        custom_model: CustomModel | None = None,
    ) -> None:
        self.home = home if isinstance(home, Home) else Home.at(home)
        self.settings = self.home.settings(overrides)
        self.storage = Storage(self.settings.s3, self.home.path / "cache", connect)
        folder = self.storage.folder(self.home.address(self.settings.store))
        self.store = Store(folder, Verified(self.home.path / "cache" / "verified"))
        self.ownership = Ownership(self.home, self.store, self.storage)
        self.run_id = run_id or str(uuid4())
        self.roles = Roles(self.home, self.settings, self.store, self.run_id, custom_model)
        self._spending = Spending(self.roles.ledger, self.store.logs, self.run_id)
        self._videos, self._findings = Videos(self.store, self.storage), Findings(self.store)
        self._recipes = Recipes(self.home, self.settings, self.store, self.roles)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.roles.close()
        self.save_spending()

    def run(
        self,
        videos: Path | str | None = None,
        until: str | None = None,
        limit: int | None = None,
        *,
        batches: Collection[str] | None = None,
        retry: bool = False,
        accept_removals: bool = False,
    ) -> None:
        """Brings the tables up to date, without Dagster, and rebuilds what is damaged.

        `retry` tries quarantined videos again. `accept_removals` lets many videos leave at once.
        """
        with self.running(until) as tables:
            index = self.index(videos, limit, retry=retry, accept_removals=accept_removals)
            require_sound([index], self.status())
            del index
            for partition in self.due(tables, batches, retry=retry):
                require_sound([self.materialize(partition, retry=retry)], self.status())

    @contextmanager
    def running(self, until: str | None) -> Iterator[list[str]]:
        """Around a whole run. Yields the tables to build after the index, in order."""
        tables = tables_to_build(self.settings, until)
        check_allowed(self.settings, tables)
        with rebuilding(self.store, tables, self.settings.thresholds):
            yield tables
        taken_in = self.store.manifests(RAW_VIDEOS.name)
        entries = (entry for batch in taken_in for entry in batch.videos.values())
        first = next(entries, None)
        if first and first.quarantined and all(entry.quarantined for entry in entries):
            raise UserError("every video is quarantined; `raw_videos` has the reason for each")

    def due(
        self,
        tables: list[str],
        batches: Collection[str] | None = None,
        thresholds: Collection[float] | None = None,
        *,
        retry: bool = False,
        new_only: bool = False,
        also: Callable[[Partition, Status], bool] = lambda *_: False,
    ) -> Iterator[Partition]:
        """Each partition that has work, once the caller has built those before it.

        `new_only` leaves out what would redo work. `also` picks among those that are up to date.
        """
        status = self.status()
        for batch in sorted(batches or ()):
            status.require_batch(batch)

        def wanted(partition: Partition) -> bool:
            chosen = batches is None or partition.batch in (None, *batches)
            if not chosen and partition not in self.store.rebuilding:
                return False
            if thresholds is not None and partition.threshold not in (None, *thresholds):
                return False
            if status.ready(partition):
                return not (new_only and status.redoes(partition))
            manifest = status.manifest(partition) if retry else None
            if manifest and (
                has_failed(manifest) or any(map(has_failed, manifest.videos.values()))
            ):
                return True
            return not status.pending(partition) and also(partition, status)

        for table in tables:
            if partitions := list(filter(wanted, status.partitions(table))):
                yield from partitions
                status = self.status()

    def query(self, statement: str) -> Result:
        from autocaption_dagster.store.sql import query

        return query(self.store, statement)

    def status(self) -> Status:
        return Status(self.store, self.settings, self._recipes, self._findings, self._other_source)

    def recipe(self, partition: Partition, *, pin: bool = False) -> Recipe:
        return self._recipes.of(partition, pin=pin)

    def code_version(self, table: str, recipes: Mapping[str, Recipe] | None = None) -> str:
        """A hash of the recipes of a table and those before it: these, or else today's.

        It is the same at every threshold, and before and after a model is first pinned.
        """
        tables = tables_until(table)
        recipes = recipes or {name: self.recipe(Partition(name)) for name in tables}
        needed = {role for name in tables for role in STAGES[name].needs(self.settings).roles}
        specs = (spec for role in needed for spec in self.roles.pinned(role, pin=False))
        unpinned = {spec.label: spec.pin_key for spec in specs}

        def stable(recipe: Recipe) -> dict[str, object]:
            models = {role: unpinned.get(label, label) for role, label in recipe.models.items()}
            models.pop("adapter", None)  # It is upstream data, and no part of the code.
            settings = recipe.settings | {"threshold": None}
            return recipe.model_dump() | {"models": models, "settings": settings}

        return digest([stable(recipes[name]) for name in tables])[:12]

    def source(self, videos: Path | str | None = None) -> str:
        if videos is not None:
            named = str(videos) if on_s3(str(videos)) else str(expanded(videos).absolute())
        elif not (named := self.settings.videos or self.home.settings().videos or ""):
            raise UserError(
                f"name a folder of videos, or set `videos` in {self.home.settings_file}"
            )
        self.home.check_source(address := self.home.address(named))
        return address

    def stated_source(self) -> str | None:
        """The source in today's settings, if they name one."""
        return self.settings.videos and self.home.address(self.settings.videos)

    def open_source(
        self, videos: Path | str | None = None, skipped: Skipped = name_skipped
    ) -> list[File]:
        """Lists the source's files. The first source that has any becomes the home's."""
        files = list_source(address := self.source(videos), self.storage, skipped)
        self.ownership.require(address, files)
        self.home.remember_source(address)
        forgotten = Forgotten(self.store.logs)
        return [file for file in files if not forgotten.has_file(file.path, file.stamp)]

    def index(
        self,
        videos: Path | str | None = None,
        limit: int | None = None,
        *,
        wait: bool = False,
        retry: bool = False,
        accept_removals: bool = False,
    ) -> Manifest:
        """Commits `video_index`. New videos are taken in only until the home holds `limit`.

        With `wait`, a file that may still be arriving is left for next time. With `retry`, a
        video that could not be decoded is tried again.
        """
        with self._building(INDEX):
            files, before = self.open_source(videos), self.index_rows()
            if wait:
                files = settled(files, before, self.settings.watch.settle_s)
            indexer = self.indexer(files, before, limit, retry=retry)
            removals = Removals.between(before, indexer.rows, self.store, self.settings.limits)
            if removals.refusal and not accept_removals:
                raise UserError(removals.refusal)
            del files
            rows = indexer.take_in(self.home)
            del before, indexer
            build = self._build(INDEX, self.status())
            manifest = build.commit(rows, videos=index_entries(rows), source=self.source(videos))
            self.ownership.remember(manifest.source)
            restore_logs(self.store)
            if removals.paths:
                log.warning("%s.", removals.summary(most=100))
            return manifest

    def indexer(
        self, files: list[File], before: list[Row], limit: int | None, *, retry: bool = False
    ) -> Indexer:
        indexer = Indexer(files, before, self.store, self.storage, self.settings, limit)
        head = self.store.head(INDEX)
        # Another limit or release may admit what was refused.
        if retry or not head or head.recipes[INDEX.table] != self.recipe(INDEX):
            indexer.retry_refused()
        return indexer

    def materialize(self, partition: Partition, *, retry: bool = False) -> Manifest:
        """Commits one partition from what is upstream of it now, doing only the work not stored."""
        check_allowed(self.settings, [partition.table])
        self.ownership.require(self.stated_source())
        # An older version may hold a failure that the damaged one had put right.
        retry = retry or partition in self.store.rebuilding
        with self._building(partition):
            status = self.status()
            status.require_buildable(partition)
            if not (retry or status.has_work(partition)) and (built := status.manifest(partition)):
                with suppress(Damaged):
                    self.store.files.check(self.store.key(built))
                    return built
            return run_stage(self._build(partition, status, retry=retry), status)

    def index_rows(self) -> list[Row]:
        if INDEX in self.store.rebuilding:
            return salvaged_index(self.store)
        head = self.store.current(INDEX)
        return self.store.rows(head) if head else []

    def video_finder(self) -> Callable[[str], Video]:
        return self._videos.finder()

    def save_spending(self, after_s: float = 0) -> None:
        self._spending.save(after_s)

    def _build(self, partition: Partition, status: Status, *, retry: bool = False) -> Build:
        return Build(
            partition=partition,
            upstream=upstream_of(partition, status),
            recipe=self.recipe(partition, pin=True),
            retry=retry,
            run_id=self.run_id,
            home=self.home,
            settings=self.settings,
            store=self.store,
            roles=self.roles,
            videos=self._videos,
            spending=self._spending,
            require_sound=lambda manifests: require_sound(manifests, self.status()),
            lineages=self._lineages,
        )

    def _lineages(self, heads: list[Head]) -> list[Row]:
        status = self.status()
        return [lineage(head.partition, self.store, status) for head in heads]

    def _other_source(self, index: Head) -> str | None:
        return self.ownership.other_source(self.stated_source(), index)

    def _building(self, partition: Partition) -> AbstractContextManager[None]:
        # Waiting while holding the device would block the very run that is waited for.
        return self.store.building(partition, self.roles.loader.release)
