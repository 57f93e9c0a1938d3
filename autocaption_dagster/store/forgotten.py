"""The videos that `forget` has removed, so that the index keeps them out."""

from collections.abc import Iterable
from functools import cached_property
from uuid import uuid4

from autocaption_dagster.hashing import digest
from autocaption_dagster.store.logs import Logs
from autocaption_dagster.store.tables import FORGOTTEN, Row


class Forgotten:
    """As the store has them when first asked. A file is known only by hashes of its names."""

    def __init__(self, logs: Logs) -> None:
        self._logs = logs

    @cached_property
    def rows(self) -> list[Row]:
        return list(self._logs.read(FORGOTTEN).to_pylist())

    @cached_property
    def ids(self) -> set[str]:
        return {row["video_id"] for row in self.rows}

    def has_file(self, path: str, stamp: str | None) -> bool:
        """Whether the file, as it is now, is known to hold nothing but forgotten videos."""
        return bool(self._files) and digest(path, stamp) in self._files

    def named(self, name: str) -> set[str]:
        return {row["video_id"] for row in self.rows if digest(name) in row["names"]}

    def add(self, videos: Iterable[Row]) -> None:
        """Each has `video_id`, and may have `names`, `adapters` and `files`: paths and stamps."""
        rows = [
            {
                "video_id": video["video_id"],
                "names": sorted({digest(name) for name in video.get("names", ())}),
                "files": sorted({digest(*file) for file in video.get("files", ())}),
                "adapters": sorted(video.get("adapters", ())),
            }
            for video in videos
        ]
        if rows:
            self._logs.save(FORGOTTEN, uuid4().hex, rows)
        for remembered in ("rows", "ids", "_files"):
            vars(self).pop(remembered, None)

    @cached_property
    def _files(self) -> set[str]:
        return {file for row in self.rows for file in row["files"]}
