"""What is pending, and why, from manifests alone."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.recipes import ADAPTER, Recipes
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.pipeline.stored import StoredWork
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import INDEX, Entry, Head, Manifest, Partition, Recipe
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES, Row
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

NOT_BUILT = "not built yet"


class Reason(NamedTuple):
    text: str
    redoes: bool = False  # Acting on it would do finished work again.


class Findings:
    """What holds of given versions for good, and so is shared by one pipeline's statuses."""

    def __init__(self, store: Store) -> None:
        self.manifest = lru_cache(16)(store.version)  # All of them would grow with the videos.
        self.video_changes: dict[object, list[Reason]] = {}
        self._store, self.index_by_batch = store, lru_cache(1)(self._index_by_batch)

    def _index_by_batch(self, version: str) -> dict[str, dict[str, Entry]]:
        grouped: dict[str, dict[str, Entry]] = {}
        for video, entry in self._store.version(INDEX, version).videos.items():
            grouped.setdefault(entry.batch, {})[video] = entry
        return grouped


class Status:
    """The store against today's settings, at one moment."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        recipes: Recipes,
        findings: Findings,
        other_source: Callable[[Head], str | None],  # Says if an index is another source's.
    ) -> None:
        self.store, self.settings, self._findings = store, settings, findings
        self._other_source, self._shared_recipe = other_source, cache(recipes.of)
        self._stored = cache(lambda partition: StoredWork(store, partition).fingerprints())
        self._direct_reasons = cache(self._find_direct_reasons)
        self.head, self.external = cache(store.head), cache(recipes.external)
        self.external_hash = cache(self._external_hash)
        self.pending, self.batches = cache(self._pending), cache(self._batches)

    def manifest(self, partition: Partition) -> Manifest | None:
        head = self.head(partition)
        return self._findings.manifest(partition, head.version) if head else None

    def inputs(self, partition: Partition) -> dict[str, Entry]:
        """The videos of a batch, as the table that it reads has them."""
        [source] = self.sources(partition)
        if source == INDEX:
            return self._index().get(partition.key, {})
        manifest = self.manifest(source)
        return manifest.videos if manifest else {}

    def partitions(self, table: str) -> list[Partition]:
        """The partitions that today's videos and thresholds call for."""
        batches = self.batches() if TABLES[table].by_batch else [None]
        thresholds = self.settings.thresholds if TABLES[table].by_threshold else [None]
        return [Partition(table, batch, threshold) for batch in batches for threshold in thresholds]

    def sources(self, partition: Partition, *, optional: bool = False) -> list[Partition]:
        """The partitions that it must read, or with `optional` those that it reads if built."""
        stage = STAGES[partition.table]
        if optional and (checkpoint := stage.checkpoint(self.settings)):
            return [checkpoint]
        reads = [read for read in stage.inputs if read.optional == optional]
        batches = [partition.batch] if partition.batch else self.batches()
        others = [each for each in self.settings.thresholds if each != partition.threshold]
        return [
            Partition(read.table.name, batch, threshold if read.table.by_threshold else None)
            for read in reads
            for batch in (batches if read.table.by_batch else [None])
            for threshold in (others if read.other_thresholds else [partition.threshold])
        ]

    def stale(self, table: str) -> dict[Partition, list[str]]:
        """The committed partitions that are pending."""
        committed = [head.partition for head in self.store.heads(table)]
        return {partition: why for partition in committed if (why := self.pending(partition))}

    def ready(self, partition: Partition) -> bool:
        """Whether it has work of its own, and what it reads is up to date as far as it is built."""
        built = [source for source in self.sources(partition) if self.head(source)]
        return bool(built and self._direct_reasons(partition)) and not any(map(self.pending, built))

    def has_work(self, partition: Partition) -> bool:
        """Whether building it now, from what is upstream now, could change it."""
        return bool(self._direct_reasons(partition))

    def require_batch(self, batch: str) -> None:
        if batch not in self.batches():
            last = max(self.batches(), default="none yet; materialize video_index")
            raise UserError(f"there is no batch {batch!r}; the last is {last}")

    def require_buildable(self, partition: Partition) -> None:
        if partition.batch:
            self.require_batch(partition.batch)
        # What reads every batch is dear to build, and would mix the old with the new.
        for source in self.sources(partition) if STAGES[partition.table].gather else ():
            if self.head(source) and (why := self.pending(source)):
                raise UserError(f"{partition} waits for {source}, which is stale ({why[0]})")

    def redoes(self, partition: Partition) -> str | None:
        """Why building it would do finished work again, which only a person may ask for."""
        checkpoint = STAGES[partition.table].checkpoint(self.settings)
        if checkpoint and ADAPTER not in self._recipe(partition).models:
            return f"{checkpoint} has no adapter yet"
        return next(
            (reason.text for reason in self._direct_reasons(partition) if reason.redoes), None
        )

    def due(self, partition: Partition, recipe: Recipe) -> dict[str, tuple[str, Entry]]:
        """The videos that a batch should hold, each with its fingerprint and upstream entry."""
        stage = STAGES[partition.table]
        return {
            video: (self._fingerprint(partition, recipe, video, entry), entry)
            for video, entry in self.inputs(partition).items()
            if entry.usable and (entry.split == "train" or not stage.train_only)
        }

    def videos_left(
        self, table: str, present: dict[str, Row], *, afresh: bool = False
    ) -> set[tuple[str, float | None]]:
        """The work that a run would do, as (video, threshold), were `present` the index's rows.

        With `afresh`, none of the stage's stored work counts.
        """
        wanted = (False, True) if afresh else (False,)
        stage, recipe = STAGES[table], self._recipe(Partition(table))
        # A stage that reads no rows does the same work at every threshold, and so does it once.
        each = self.settings.thresholds if stage.table.by_threshold else [None]
        return {
            (video, threshold if recipe.reads_rows else None)
            for video, file in sorted(present.items(), key=lambda item: item[1]["batch"])
            for threshold in each
            if (file["split"] == "train" or not stage.train_only)
            and self._is_done(Partition(table, file["batch"], threshold), video) in wanted
        }

    def _recipe(self, partition: Partition) -> Recipe:
        """Every batch has the same."""
        return self._shared_recipe(partition._replace(batch=None))

    def _is_done(self, partition: Partition, video: str) -> bool | None:
        """Whether the work on a video is stored. None if it was left out before this stage."""
        if partition == INDEX:
            return True
        [source], recipe = self.sources(partition), self._recipe(partition)
        ready, entry = self._is_done(source, video), self.inputs(partition).get(video)
        if ready is None or (ready and entry and not entry.usable):
            return None
        if recipe.reads_rows and not (ready and entry):
            return False
        return self._fingerprint(partition, recipe, video, entry) in self._stored(partition)

    def _fingerprint(self, at: Partition, recipe: Recipe, video: str, read: Entry | None) -> str:
        content = read.content if read and recipe.reads_rows else None
        external = self.external(at.table).get(video)
        return digest(at.table, recipe.id, video, content, *([external] if external else []))

    def _external_hash(self, table: str) -> str:
        """A stage over all batches has its external inputs in its recipe instead."""
        return digest(self.external(table)) if STAGES[table].work and self.external(table) else ""

    def _index(self) -> dict[str, dict[str, Entry]]:
        head = self.head(INDEX)
        return self._findings.index_by_batch(head.version) if head else {}

    def _batches(self) -> list[str]:
        # A batch whose videos have all left must still be brought up to date.
        begun = self.store.partitions(RAW_VIDEOS.name)
        emptied = (each for each in begun if each.key not in self._index())
        built = (each.key for each in emptied if self.head(each) or each in self.store.rebuilding)
        return sorted([*self._index(), *built])

    def _pending(self, partition: Partition) -> list[str]:
        """Why the partition needs work; empty if it does not."""
        reasons = [reason.text for reason in self._direct_reasons(partition)]
        for source in self.sources(partition) if self.head(partition) else []:
            if self.head(source) is None:
                reasons.append(f"{source} is {NOT_BUILT}")
                continue
            reasons += [
                why if why.startswith("upstream") else f"upstream {source.table}: {why}"
                for why in self.pending(source)
            ]
        return list(dict.fromkeys(reasons))

    def _find_direct_reasons(self, partition: Partition) -> list[Reason]:
        """The reasons that hold even if nothing upstream is built again."""
        if (head := self.head(partition)) is None:
            return [Reason(NOT_BUILT)]
        changes = self._recipe(partition).changes_since(head.recipes[partition.table])
        # What a newly trained adapter writes is new work.
        reasons = [Reason(why, redoes=not why.startswith(f"model {ADAPTER}:")) for why in changes]
        if partition == INDEX:
            other = self._other_source(head)
            reasons += [Reason(other, redoes=True)] if other else []
        elif head.erased:
            reasons.append(Reason("a video was forgotten"))
        stage, read = STAGES[partition.table], set(head.upstream)
        for source in [*self.sources(partition), *self.sources(partition, optional=True)]:
            if (upstream := self.head(source)) is None:
                continue
            moved = (source, upstream.version) not in read
            if stage.work and (moved or head.outside != self.external_hash(partition.table)):
                known = self._findings.video_changes
                case = head.version, upstream.version, self.external_hash(partition.table)
                if case not in known:
                    known[case] = self._video_changes(head, upstream)
                reasons += known[case]
            elif moved:
                reasons.append(Reason(f"{source} has changed"))
        return reasons

    def _video_changes(self, head: Head, upstream: Head) -> list[Reason]:
        partition, manifest = head.partition, self.manifest(head.partition)
        assert manifest
        # Under the stored recipe, a fingerprint differs only if the video's own input does.
        wanted, held = self.due(partition, head.recipes[partition.table]), manifest.videos
        counts = {
            "new": len(wanted.keys() - held.keys()),
            "changed": sum(
                wanted[v][0] != held[v].fingerprint for v in wanted.keys() & held.keys()
            ),
            "removed": len(held.keys() - wanted.keys()),
        }
        renamed = upstream.partition == INDEX  # All that can change of a video there.
        reasons = [
            Reason(f"{n} {how} video{'s' * (n > 1)}", redoes=how == "changed" and not renamed)
            for how, n in counts.items()
            if n
        ]
        inherited = all(head.recipes.get(table) == made for table, made in upstream.recipes.items())
        return reasons or ([] if inherited else [Reason(f"{upstream.partition} has changed")])
