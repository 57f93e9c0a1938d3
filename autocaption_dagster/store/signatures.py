"""Each video's signature, each batch's hashes in one file for the search, and a long file's shots.

They outlive a video's place in the source, so that a later copy of it is still known as one.
"""

from collections.abc import Mapping

import pyarrow as pa

from autocaption_dagster.store.encoding import from_parquet, to_parquet
from autocaption_dagster.store.files import Files
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import MEASURED

_SIGNATURE = pa.schema(
    {name: kind for name, (kind, _) in MEASURED.items()}
    | dict.fromkeys(("times", "thumbnails", "hashes"), pa.binary())
)
_HASHES = pa.schema({"video_id": pa.string(), "hashes": pa.binary()})
_SHOTS = pa.schema({"changes": pa.list_(pa.float64()), "duration_s": pa.float64()})


class Signatures:
    """A file that is damaged is taken as missing, and so is made again."""

    def __init__(self, files: Files) -> None:
        self._files, self._folder = files, files.folder

    def load(self, video: str) -> Row | None:
        return next(iter(self._read(f"signatures/videos/{video}.parquet", _SIGNATURE)), None)

    def save(self, video: str, signature: Row) -> None:
        data = to_parquet([signature], _SIGNATURE, {})
        self._folder.write(f"signatures/videos/{video}.parquet", data)

    def load_hashes(self, batch: str) -> dict[str, bytes]:
        rows = self._read(f"signatures/hashes/{batch}.parquet", _HASHES)
        return {row["video_id"]: row["hashes"] for row in rows}

    def save_hashes(self, batch: str, hashes: Mapping[str, bytes]) -> None:
        rows = ({"video_id": video, "hashes": each} for video, each in hashes.items())
        self._folder.write(f"signatures/hashes/{batch}.parquet", to_parquet(rows, _HASHES, {}))

    def load_shots(self, file_id: str) -> Row | None:
        return next(iter(self._read(f"signatures/shots/{file_id}.parquet", _SHOTS)), None)

    def save_shots(self, file_id: str, shots: Row) -> None:
        self._folder.write(f"signatures/shots/{file_id}.parquet", to_parquet([shots], _SHOTS, {}))

    def _read(self, key: str, schema: pa.Schema) -> list[Row]:
        if (data := self._folder.read(key)) is None:
            return []
        if not self._files.is_whole(data):
            self._files.warn("%s is damaged, so it is not used.", self._folder.address(key))
            return []
        return list(from_parquet(data, schema).to_pylist())
