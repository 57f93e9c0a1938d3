"""From the source's files to the rows of the next `video_index`."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.clips import Clips
from autocaption_dagster.pipeline.index import assign, identified, unexamined, with_batches
from autocaption_dagster.pipeline.videos import video_at
from autocaption_dagster.progress import log
from autocaption_dagster.settings import Settings
from autocaption_dagster.storage import Storage
from autocaption_dagster.store.forgotten import Forgotten
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.isolation import AT_ONCE
from autocaption_dagster.video.source import File


class Indexer:
    """It hashes the new files at once. In its first `rows`, a new long file is still one video."""

    def __init__(
        self,
        files: Sequence[File],
        before: list[Row],
        store: Store,
        storage: Storage,
        settings: Settings,
        limit: int | None,
    ) -> None:
        self._before, self._store, self._storage = before, store, storage
        self._settings, self._limit, self._forgotten = settings, limit, Forgotten(store.logs)
        self._longest_s = settings.limits.seconds
        self._files = identified(files, before, settings, storage)
        self._clips = Clips(store.signatures, storage, self._longest_s, before, self._forgotten.ids)
        self._found: dict[str, Row] = {}  # The columns that this run has filled in, by video.
        self.rows = self._make_rows()

    def foresee(self) -> list[Row]:
        """For a plan: it cuts the long files, and decodes no other."""

        def is_long(row: Row) -> bool:
            with suppress(BadVideo):
                return video_at(row, self._storage).duration_s(self._longest_s) > self._longest_s
            return False

        def long_ones(new: list[Row]) -> list[Row]:
            whole = [row for row in new if not row["file_id"]]
            with ThreadPoolExecutor(AT_ONCE) as pool:
                lengths = zip(whole, pool.map(is_long, whole), strict=True)
                return [row for row, too_long in lengths if too_long]

        self._cut_all(long_ones)
        assign(self.rows, self._before, self._settings)
        return self.rows

    def take_in(self, home: Home) -> list[Row]:
        """Cuts the long files, decodes each new video, and gives every row its family and side."""
        if unexamined(self.rows) or any(map(self._must_cut, self.rows)):
            from autocaption_dagster.pipeline.intake import Intake  # It imports OpenCV.

            intake = Intake(home, self._store.signatures, self._storage, self._longest_s)
            self._cut_all(lambda new: intake.examine(new, self._found))
            intake.find_copies(self.rows)
        assign(self.rows, self._before, self._settings)
        self._remember_forgotten_files()
        self._warn_of_unused_captions()
        return self.rows

    def retry_refused(self) -> None:
        self._found |= {
            row["video_id"]: {"refusal": None} for row in self._before if row["refusal"]
        }
        self._fill_in(self.rows)

    def _cut_all(self, long_ones: Callable[[list[Row]], list[Row]]) -> None:
        """`long_ones` looks at new videos. It then gets the clips of those that it names."""
        seen: set[str] = set()
        cut: set[str] = set()
        while True:
            new = [row for row in unexamined(self.rows) if row["video_id"] not in seen]
            seen.update(row["video_id"] for row in new)
            long = long_ones([row for row in new if not self._must_cut(row)])
            self._fill_in(self.rows)
            long += filter(self._must_cut, self.rows)
            if not (files := {row["video_id"]: row for row in long if row["video_id"] not in cut}):
                return
            cut.update(files)
            for video, file in files.items():
                try:
                    self._clips.cut(file)
                except BadVideo as fault:
                    self._found[video] = {"refusal": str(fault)}
            self.rows = self._make_rows()

    def _must_cut(self, row: Row) -> bool:
        return bool(row["path"] and not row["refusal"] and self._clips.must_cut(row))

    def _make_rows(self) -> list[Row]:
        videos = (row for file in self._files for row in self._clips.rows(file))
        return self._fill_in(with_batches(videos, self._before, self._settings, self._limit))

    def _fill_in(self, rows: list[Row]) -> list[Row]:
        for row in rows:
            row.update(self._found.get(row["video_id"], ()))
        return rows

    def _remember_forgotten_files(self) -> None:
        """Or the sensor would find a touched or renamed one new at every look."""
        if forgotten := self._forgotten.ids:
            clips = {
                r["file_id"]: r["video_id"] for r in self._before if r["video_id"] in forgotten
            }
            self._forgotten.add(
                {"video_id": clips.get(video, video), "files": [(file["path"], file["stamp"])]}
                for file in self._files
                if not self._clips.rows(file)
                for video in [file["video_id"]]
            )

    def _warn_of_unused_captions(self) -> None:
        cut = {row["path"] for row in self.rows if row["file_id"]}
        if count := sum(bool(file["caption"]) for file in self._files if file["path"] in cut):
            log.warning(
                "The list's caption is not used for %d long file%s: it describes no one clip.",
                count,
                "s" * (count > 1),
            )
