"""What the store and the source need of a folder. A key is a path inside it, with slashes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple, Protocol


class Item(NamedTuple):
    key: str
    size: int
    stamp: str  # Changes whenever the bytes may have.


class Folder(Protocol):
    root: Path  # The folder itself, or where copies of its files are kept on this machine.

    def address(self, key: str) -> str: ...

    def items(self, prefix: str, *, deep: bool = True) -> list[Item]:
        """The files under `prefix`, which is empty or ends in a slash."""

    def folders(self, prefix: str) -> list[str]:
        """The names of the folders directly under `prefix`."""

    def open(self, key: str) -> AbstractContextManager[BufferedIOBase]:
        """Raises OSError for a fault of this one file, and UserError for any wider one."""

    def read(self, key: str) -> bytes | None: ...

    def fetch(self, key: str, *, again: bool = False) -> Path:
        """Where a file that never changes is on this machine, if it exists.

        With `again`, a copy that was made earlier is replaced.
        """

    def write(self, key: str, data: bytes, *, sync: bool = True) -> None:
        """Readers see it whole or not at all. Without `sync`, a power cut may damage it."""

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Writes only if the file still holds `old`."""

    def delete(self, key: str) -> None: ...

    def lock(
        self, key: str, waiting_for: str, before_waiting: Callable[[], None] | None = None
    ) -> AbstractContextManager[None]:
        """A lock that comes free if its holder dies."""

    def is_locked(self, key: str) -> bool: ...
