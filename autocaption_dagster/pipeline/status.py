"""What is pending, and why, from manifests alone."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.store.manifest import Entry, Head, Manifest, Partition, Recipe
from autocaption_dagster.store.tables import TABLES, Row
from autocaption_dagster.store.tables.videos import RAW_VIDEOS, VIDEO_INDEX

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.pipeline import Pipeline

INDEX = Partition(VIDEO_INDEX.name)
NOT_BUILT = "not built yet"


class Reason(NamedTuple):
    text: str
    redoes: bool = False  # Acting on it would do finished work again.


class Status:
    """The store against today's settings, at one moment."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline, self._store = pipeline, pipeline.store
        self._recipe, self._stored = cache(pipeline.recipe), cache(self._fingerprints)
        self._own, self._batched = cache(self._own_reasons), lru_cache(1)(self._by_batch)
        self.head, self.outside = cache(self._store.head), cache(self._outside)
        self.manifest = lru_cache(16)(self._manifest)  # All of them would grow with the videos.
        self.pending, self.batches = cache(self._pending), cache(self._batches)

    def partitions(self, table: str) -> list[Partition]:
        """Those that today's videos and thresholds call for."""
        batches = self.batches() if TABLES[table].by_batch else [None]
        thresholds = self._pipeline.settings.thresholds if TABLES[table].by_threshold else [None]
        return [Partition(table, batch, threshold) for batch in batches for threshold in thresholds]

    def sources(self, partition: Partition, *, optional: bool = False) -> list[Partition]:
        """Those that `partition` must read, or else those that it reads if they are built."""
        found = []
        for table, is_optional, every_threshold in (
            (read.table, read.optional, read.every_threshold)
            for read in STAGES[partition.table].inputs
        ):
            if is_optional != optional:
                continue
            batches = [partition.batch] if partition.batch else self.batches()
            every = self._pipeline.settings.thresholds
            thresholds = every if every_threshold else [partition.threshold]
            found += [
                Partition(table.name, batch, threshold)
                for batch in (batches if table.by_batch else [None])
                for threshold in (thresholds if table.by_threshold else [None])
            ]
        return found

    def stale(self, table: str) -> dict[Partition, list[str]]:
        """The committed partitions that are pending."""
        committed = [head.partition for head in self._store.heads(table)]
        return {partition: why for partition in committed if (why := self.pending(partition))}

    def ready(self, partition: Partition) -> bool:
        """Whether it has work of its own, and what it reads is up to date as far as it is built."""
        built = [source for source in self.sources(partition) if self.head(source)]
        return bool(built and self._own(partition)) and not any(map(self.pending, built))

    def redoes(self, partition: Partition) -> str | None:
        """Why building it would do finished work again, which only a person may ask for."""
        return next((reason.text for reason in self._own(partition) if reason.redoes), None)

    def due(self, partition: Partition, recipe: Recipe) -> dict[str, tuple[str, Entry]]:
        """The videos that a batch should hold, each with its fingerprint and upstream entry."""
        [source], stage = self.sources(partition), STAGES[partition.table]
        return {
            video: (self._fingerprint(partition, recipe, video, entry), entry)
            for video, entry in self._batched(source)[partition.batch].items()
            if not entry.quarantined and (entry.split == "train" or not stage.train_only)
        }

    def videos_left(self, table: str, present: dict[str, Row]) -> set[tuple[str, float | None]]:
        """The work that a run would do, as (video, threshold), were `present` the index's rows."""
        stage, recipe = STAGES[table], self._recipe(Partition(table))
        # A stage that reads no rows does the same work at every threshold, and so does it once.
        each = self._pipeline.settings.thresholds if stage.table.by_threshold else [None]
        return {
            (video, threshold if recipe.reads_rows else None)
            for video, file in sorted(present.items(), key=lambda item: item[1]["batch"])
            for threshold in each
            if (file["split"] == "train" or not stage.train_only)
            and self._is_done(Partition(table, file["batch"], threshold), video) is False
        }

    def _is_done(self, partition: Partition, video: str) -> bool | None:
        """None if the video was quarantined before this stage."""
        if partition == INDEX:
            return True
        [source], recipe = self.sources(partition), self._recipe(partition)
        ready, upstream = self._is_done(source, video), self.manifest(source)
        entry = upstream.videos.get(video) if upstream else None
        if ready is None or (ready and entry and entry.quarantined):
            return None
        if recipe.reads_rows and not (ready and entry):
            return False
        return self._fingerprint(partition, recipe, video, entry) in self._stored(partition)

    def _fingerprint(self, at: Partition, recipe: Recipe, video: str, read: Entry | None) -> str:
        content = read.content if read and recipe.reads_rows else None
        outside = self.outside(at.table).get(video)
        return digest(at.table, recipe.id, video, content, *([outside] if outside else []))

    def _fingerprints(self, partition: Partition) -> set[str]:
        versions, saved = self._store.history(partition), self._store.waiting(partition)
        return saved | {entry.fingerprint for each in versions for entry in each.videos.values()}

    def _outside(self, table: str) -> Mapping[str, Any]:
        read = STAGES[table].outside
        return read(self._pipeline) if read else {}

    def _manifest(self, partition: Partition) -> Manifest | None:
        head = self.head(partition)
        return self._store.manifest(partition, head.version) if head else None

    def _by_batch(self, partition: Partition) -> Mapping[str | None, dict[str, Entry]]:
        grouped: dict[str | None, dict[str, Entry]] = defaultdict(dict)
        manifest = self.manifest(partition)
        for video, entry in manifest.videos.items() if manifest else ():
            grouped[entry.batch][video] = entry
        return grouped

    def _batches(self) -> list[str]:
        index = self.manifest(INDEX)
        filled = {entry.batch for entry in index.videos.values()} if index else set()
        # A batch whose videos have all left must still be brought up to date.
        return sorted(filled | {head.partition.key for head in self._store.heads(RAW_VIDEOS.name)})

    def _pending(self, partition: Partition) -> list[str]:
        """Why the partition needs work; empty if it does not."""
        reasons = [reason.text for reason in self._own(partition)]
        for source in self.sources(partition) if self.head(partition) else []:
            if self.head(source) is None:
                reasons.append(f"{source} is {NOT_BUILT}")
                continue
            reasons += [
                why if why.startswith("upstream") else f"upstream {source.table}: {why}"
                for why in self.pending(source)
            ]
        return list(dict.fromkeys(reasons))

    def _own_reasons(self, partition: Partition) -> list[Reason]:
        """Those that hold even if nothing upstream is built again."""
        if (head := self.head(partition)) is None:
            return [Reason(NOT_BUILT)]
        changes = self._recipe(partition).changes_since(head.recipes[partition.table])
        reasons = [Reason(change, redoes=True) for change in changes]
        stage, read = STAGES[partition.table], set(head.upstream)
        for source in [*self.sources(partition), *self.sources(partition, optional=True)]:
            if (upstream := self.head(source)) is None:
                continue
            moved = (source, upstream.version) not in read
            if stage.work and (moved or stage.outside):
                reasons += self._video_changes(head, upstream)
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
        inherited = all(head.recipes[table] == made for table, made in upstream.recipes.items())
        return reasons or ([] if inherited else [Reason(f"{upstream.partition} has changed")])
