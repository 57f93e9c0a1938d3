"""A folder on this machine."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from autocaption_dagster.files import is_locked, locked, replacing
from autocaption_dagster.hashing import stamp_of
from autocaption_dagster.storage.folder import Item


@dataclass
class LocalFolder:
    root: Path

    def address(self, key: str) -> str:
        return str(self.root / key)

    def items(self, prefix: str, *, deep: bool = True) -> list[Item]:
        found, waiting = [], [prefix]
        while waiting:
            at = waiting.pop()
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                os.scandir(self.root / at) as entries,
            ):
                for entry in entries:
                    with suppress(FileNotFoundError):  # Another run's draft may go at any moment.
                        if entry.is_file():
                            stat = entry.stat()
                            found.append(Item(at + entry.name, stat.st_size, stamp_of(stat)))
                        elif deep and entry.is_dir():
                            waiting.append(f"{at}{entry.name}/")
        return sorted(found)

    def folders(self, prefix: str) -> list[str]:
        return sorted(path.name for path in (self.root / prefix).glob("*/"))

    def open(self, key: str) -> BufferedIOBase:
        return (self.root / key).open("rb")

    def read(self, key: str) -> bytes | None:
        try:
            return (self.root / key).read_bytes()
        except FileNotFoundError:
            return None

    def fetch(self, key: str, *, again: bool = False) -> Path:
        return self.root / key

    def write(self, key: str, data: bytes, *, sync: bool = True) -> None:
        with replacing(self.root / key, sync=sync) as draft:
            draft.write_bytes(data)

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        with locked((self.root / key).with_suffix(".lock"), key):
            if unchanged := self.read(key) == old:
                self.write(key, new)
        return unchanged

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def lock(
        self, key: str, waiting_for: str, before_waiting: Callable[[], None] | None = None
    ) -> AbstractContextManager[None]:
        return locked(self.root / key, waiting_for, before_waiting)

    def is_locked(self, key: str) -> bool:
        return (self.root / key).exists() and is_locked(self.root / key)
