"""Takes videos out of every file of the store but the adapters.

A version keeps its name, so that all that was built from it can still say so. Each step finds for
itself whether it is still to do, so one that was interrupted is simply run again.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from autocaption_dagster.store.encoding import from_json, to_json, to_parquet
from autocaption_dagster.store.layout import place, stems
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import QUOTING, TABLES, Row
from autocaption_dagster.store.tables.reviews import LOGS as REVIEW_LOGS

# The index keeps these, or the video's near-copies would lose the reason for their side.
_KEPT = (
    *("video_id", "file_id", "start_s", "end_s", "batch", "split", "listed_split"),
    *("group", "family", "copy_set", "leaked", "models", "version"),
)
_NAMING = ("better_copy", "reason")  # The columns in which a row may name another video's file.
_MANIFESTS = TypeAdapter(Manifest)


@dataclass(frozen=True)
class Eraser:
    store: Store
    ids: Collection[str]
    unnamed: Callable[[str], str]  # Takes the names of their files out of a text.

    def erase(self) -> None:
        """Tables go in the order of building, so a run that starts meanwhile reads no more."""
        for table in TABLES:
            for partition in self.store.partitions(table):
                with self.store.building(partition, lambda: None):
                    self._partition(partition)
        places = ["signatures/", *(f"{at}{log}/" for log in REVIEW_LOGS for at in ("", "copies/"))]
        for item in self.store.folder.items("damaged/"):
            within = item.key.split("/", 2)[-1]
            if within.startswith(tuple(places)):
                self._file(item.key)
        for item in (item for at in places for item in self.store.folder.items(at)):
            self._file(item.key)

    def _file(self, key: str) -> None:
        file = PurePosixPath(key)
        if file.stem in self.ids or file.suffix == ".draft":
            self.store.folder.delete(key)
        elif file.suffix == ".parquet" and file.parent.name != "videos":  # Those are one video's.
            self._rows(key, self._without)

    def _partition(self, partition: Partition) -> None:
        folder, at = self.store.folder, place(partition)
        for item in folder.items(at):
            is_work = item.key.startswith(f"{at}work/") and item.key.endswith(".json")
            if item.key.endswith(".draft") or (is_work and self._is_about(partition, item.key)):
                folder.delete(item.key)
        items = folder.items(at, deep=False)
        change = self._as_left if partition == INDEX else self._without
        counts = {v: self._rows(f"{at}{v}.parquet", change) for v in stems(items, ".parquet")}
        for name in stems(items, ".json"):
            self._manifest(f"{at}{name}.json", counts)

    def _is_about(self, partition: Partition, key: str) -> bool:
        text = (self.store.folder.read(key) or b"").decode(errors="replace")
        mentioned = any(video in text for video in self.ids) or self.unnamed(text) != text
        return mentioned or partition.table in QUOTING

    def _rows(self, key: str, change: Callable[[list[Row]], list[Row]]) -> int | None:
        """Returns how many are left. A damaged file may hold anything, and is of no use."""
        data = self.store.folder.read(key)
        if not data or not self.store.files.is_whole(data):
            self.store.folder.delete(key)
            return None
        file = pq.ParquetFile(pa.BufferReader(data))
        if "video_id" not in file.schema_arrow.names or not self._is_touched(file):
            return int(file.metadata.num_rows)
        rows = file.read().to_pylist()
        if (left := change([self._unnamed(row) for row in rows])) != rows:
            self.store.folder.write(key, to_parquet(left, file.schema_arrow.remove_metadata(), {}))
        return len(left)

    def _is_touched(self, file: pq.ParquetFile) -> bool:
        naming = [name for name in _NAMING if name in file.schema_arrow.names]
        videos, *others = (c.unique().to_pylist() for c in file.read(["video_id", *naming]))
        if any(video in self.ids for video in videos):
            return True
        return any(text and self.unnamed(text) != text for texts in others for text in texts)

    def _unnamed(self, row: Row) -> Row:
        return row | {name: self.unnamed(row[name]) for name in _NAMING if row.get(name)}

    def _without(self, rows: list[Row]) -> list[Row]:
        left = [row for row in rows if row["video_id"] not in self.ids]
        return [row | {"position": n} if "position" in row else row for n, row in enumerate(left)]

    def _as_left(self, rows: list[Row]) -> list[Row]:
        """Each of the videos gets one row, as does one that has left the source."""
        changed, seen = [], set()
        for row in rows:
            if (video := row["video_id"]) not in self.ids:
                changed.append(row)
            elif video not in seen:
                changed.append({name: row[name] if name in _KEPT else None for name in row})
                seen.add(video)
        return changed

    def _manifest(self, key: str, counts: dict[str, int | None]) -> None:
        manifest = from_json(_MANIFESTS, self.store.folder.read(key) or b"")
        if manifest is None:
            self.store.folder.delete(key)
            return
        videos = {video: e for video, e in manifest.videos.items() if video not in self.ids}
        rows = manifest.rows if (count := counts.get(manifest.version)) is None else count
        if len(videos) < len(manifest.videos) or rows != manifest.rows:
            changed = manifest.model_copy(update={"videos": videos, "rows": rows, "erased": True})
            self.store.folder.write(key, to_json(changed.model_dump_json()))
