"""Videos that have left the source. Many at once are more often a lost mount than a wish."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from autocaption_dagster.errors import some_of
from autocaption_dagster.pipeline.index import file_of
from autocaption_dagster.settings.operation import LimitSettings
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.video.source import File


@dataclass(frozen=True)
class Removals:
    paths: list[str]  # Where each file was.
    left: int  # The usable videos that they held.
    held: int  # The usable videos that there were.
    allowed_share: float

    @classmethod
    def between(
        cls, before: list[Row], after: list[Row], store: Store, limits: LimitSettings
    ) -> Self:
        """Compares one index with the next. A file that is renamed or cut anew has not left."""
        staying = {file_of(row) for row in after if row["path"]}
        # A lowered limit quarantines a file, which has not left for that.
        unchanged = {(row["path"], row["stamp"]) for row in after if _too_large(row, limits)}
        staying |= {file_of(row) for row in before if (row["path"], row["stamp"]) in unchanged}
        return cls._of(before, staying, store, limits)

    @classmethod
    def at_least(
        cls, before: list[Row], files: Sequence[File], store: Store, limits: LimitSettings
    ) -> Self:
        """Reads no video, so any new file of a video's size is taken for that video."""
        now = {(file.path, file.stamp) for file in files}
        then = {(row["path"], row["stamp"]) for row in before}
        new_sizes = {file.size for file in files if (file.path, file.stamp) not in then} - {None}
        staying = {
            file_of(row)
            for row in before
            if (row["path"], row["stamp"]) in now or row["size"] in new_sizes
        }
        return cls._of(before, staying, store, limits)

    @classmethod
    def _of(cls, before: list[Row], staying: set[str], store: Store, limits: LimitSettings) -> Self:
        held = {r["video_id"]: r for r in reversed(before) if r["path"] and not r["fault"]}
        if set(map(file_of, held.values())) - staying:  # Clearing out unusable files loses nothing.
            for batch in store.manifests(RAW_VIDEOS.name):
                for video in (video for video, e in batch.videos.items() if not e.usable):
                    held.pop(video, None)
        left = [row["path"] for row in held.values() if file_of(row) not in staying]
        return cls(sorted(set(left)), len(left), len(held), limits.removed_share)

    def summary(self, most: int = 5) -> str:
        return (
            f"{self.left} of {self.held} videos left the source or can no longer be read: "
            f"{some_of(self.paths, most)}"
        )

    @property
    def refusal(self) -> str | None:
        """One file is a large share of a few, so it counts only where no share is allowed."""
        share = self.allowed_share
        if self.left <= share * self.held or (share and len(self.paths) == 1):
            return None
        return (
            f"{self.summary()}. That is more than limits.removed_share ({self.allowed_share:g}), "
            "so nothing was changed; bring them back, or confirm with "
            "`autocaption run --accept-removals`"
        )


def _too_large(row: Row, limits: LimitSettings) -> bool:
    return bool((row["size"] or 0) > limits.gigabytes * 1e9)
