"""From a video's id to the file that holds it now, whatever it was called when first seen."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.storage import Storage, on_s3
from autocaption_dagster.store.manifest import INDEX, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.video.video import Video


def video_at(video_id: str, path: str, storage: Storage, corrections: str | None = None) -> Video:
    prefix, name = storage.file(path) if on_s3(path) else (None, path)
    return Video(video_id, Path(name), prefix, corrections)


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
            path, batch = places[video_id]
            if not path:
                raise UserError(f"video {video_id} has left the source; rebuild from raw_videos")
            return video_at(video_id, path, self._storage, corrections(batch).get(video_id))

        return find

    def _read_places(self, version: str) -> dict[str, tuple[str | None, str]]:
        """Each video's first path, and its batch."""
        head = self._store.head(INDEX, version) or self._store.version(INDEX, version)
        columns = self._store.read(head, ["video_id", "path", "batch"]).to_pydict().values()
        rows = reversed(list(zip(*columns, strict=True)))
        return {video: (path, batch) for video, path, batch in rows}

    def _corrections(self, batch: str) -> dict[str, str]:
        head = self._store.head(Partition(RAW_VIDEOS.name, batch))
        rows = self._store.read(head, ["video_id", "corrections"]).to_pylist() if head else []
        return {row["video_id"]: row["corrections"] for row in rows if row["corrections"]}
