"""Tables that are only added to. Nothing can rebuild them, so each file has a copy."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from uuid import uuid4

import pyarrow as pa

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.storage.folder import Item
from autocaption_dagster.store.encoding import empty, from_parquet, to_parquet
from autocaption_dagster.store.files import Files
from autocaption_dagster.store.layout import COPIES, stems
from autocaption_dagster.store.tables import LOGS, Row


class Logs:
    def __init__(self, files: Files) -> None:
        self._files, self._folder = files, files.folder

    def read(self, name: str) -> pa.Table:
        """A log's rows, in the order of its files' names."""
        with ThreadPoolExecutor(8) as pool:
            files = list(pool.map(self.file, self.keys(name)))
        return pa.concat_tables([empty(LOGS[name]), *(from_parquet(f, LOGS[name]) for f in files)])

    def items(self, name: str) -> tuple[Item, ...]:
        """A log's files and their copies, with stamps that change whenever its rows may have."""
        return tuple(item for at in (COPIES, "") for item in self._folder.items(f"{at}{name}/"))

    def keys(self, name: str) -> list[str]:
        parts = set(stems(self.items(name), ".parquet"))
        return [f"{name}/{part}.parquet" for part in sorted(parts)]

    def file(self, key: str) -> bytes:
        """The bytes of a log's file, or else of its copy."""
        if (data := self._folder.read(key)) and self._files.is_whole(data):
            return data
        if (copy := self._folder.read(COPIES + key)) and self._files.is_whole(copy):
            fault = Damaged(self._folder.address(key), missing=data is None).fault
            self._files.warn("%s, so its copy is read; `autocaption run` puts it back.", fault)
            return copy
        found = [at for at, held in ((key, data), (COPIES + key, copy)) if held is not None]
        first, *others = map(self._folder.address, found or [key])
        raise Damaged(
            first,
            remedy="nothing can rebuild it, so restore it from a backup, or to go on without its "
            f"rows, move {' and '.join(['it', *others])} out of the store",
        )

    def append(self, name: str, rows: list[Row]) -> None:
        """For a log whose order counts. Its files are numbered, since machines' clocks differ."""
        numbers = (int(PurePosixPath(key).name.partition("-")[0]) for key in self.keys(name))
        self.save(name, f"{max(numbers, default=-1) + 1:012d}-{uuid4().hex}", rows)

    def save(self, name: str, part: str, rows: list[Row]) -> None:
        data = to_parquet(rows, LOGS[name], {})
        for at in ("", COPIES):
            self._folder.write(f"{at}{name}/{part}.parquet", data)
