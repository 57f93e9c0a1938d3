"""From a video's id to the file that holds it now, whatever it was called when first seen."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from autocaption_dagster.errors import UserError
from autocaption_dagster.storage import Storage, on_s3
from autocaption_dagster.store.manifest import INDEX, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import CLIP, RAW_VIDEOS
from autocaption_dagster.video.video import Video

_PLACE = ("video_id", "path", "stamp", "batch", *CLIP)


def video_at(row: Row, storage: Storage, corrections: str | None = None) -> Video:
    """From its row in the index."""
    prefix, name = storage.file(row["path"]) if on_s3(row["path"]) else (None, row["path"])
    clip = {key: row[key] for key in CLIP}
    video = Video(row["video_id"], Path(name), prefix, corrections, **clip)
    return replace(video, stamp=row["stamp"], cache=storage.cache)


class Videos:
    def __init__(self, store: Store, storage: Storage) -> None:
        self._store, self._storage = store, storage
        self._places = lru_cache(1)(self._read_places)

    def finder(self) -> Callable[[str], Video]:
        """By the index as it is now."""
        head = self._store.head(INDEX)
        places = self._places(head.version) if head else {}
        corrections = cache(self._corrections)

        def find(video_id: str) -> Video:
            row = dict(zip(_PLACE, places[video_id], strict=True))
            if not row["path"]:
                raise UserError(f"video {video_id} has left the source; rebuild from raw_videos")
            return video_at(row, self._storage, corrections(row["batch"]).get(video_id))

        return find

    def _read_places(self, version: str) -> dict[str, tuple[Any, ...]]:
        """The `_PLACE` of each video's first row."""
        head = self._store.head(INDEX, version) or self._store.version(INDEX, version)
        columns = self._store.read(head, list(_PLACE)).to_pydict().values()
        rows = reversed(list(zip(*columns, strict=True)))
        return {row[0]: row for row in rows}

    def _corrections(self, batch: str) -> dict[str, str]:
        head = self._store.head(Partition(RAW_VIDEOS.name, batch))
        rows = self._store.read(head, ["video_id", "corrections"]).to_pylist() if head else []
        return {row["video_id"]: row["corrections"] for row in rows if row["corrections"]}
