"""The store's files, checked for damage as they are read."""

import zlib
from collections.abc import Callable
from functools import cache
from uuid import uuid4

from autocaption_dagster.checksum import Damaged, matches_checksum
from autocaption_dagster.progress import log
from autocaption_dagster.storage.folder import Folder, Item
from autocaption_dagster.store.encoding import decodes
from autocaption_dagster.store.verified import Verified


class Files:
    def __init__(self, folder: Folder, verified: Verified) -> None:
        self.folder, self._verified = folder, verified
        self.warn = cache(log.warning)  # Once for each message.

    def check(self, key: str, listed: Item | None = None) -> None:
        """Reads a Parquet file in the store itself, unless `listed` shows it unchanged."""

        def read() -> bool:
            if not self.is_whole(data := self.folder.read(key)):
                raise Damaged(self.folder.address(key), missing=data is None)
            return True

        if listed:
            self._verified.holds((self.folder.address(key), listed.stamp), read)
        else:
            read()

    def is_whole(self, data: bytes | None) -> bool:
        if not data:
            return False
        if (matches := matches_checksum(data)) is not None:
            return matches
        return self._verified.holds((len(data), zlib.crc32(data)), lambda: decodes(data))

    def fetch[Value](self, key: str, parse: Callable[[bytes], Value | None]) -> Value | None:
        """Parses a file that never changes, or returns None if it is missing.

        A damaged copy is fetched again.
        """
        for again in (False, True):
            if not (file := self.folder.fetch(key, again=again)).exists():
                return None
            if (found := parse(file.read_bytes())) is not None:
                return found
        self._verified.forget()
        raise Damaged(self.folder.address(key))

    def set_aside(self, *keys: str) -> None:
        """Keeps what is about to be written over."""
        aside = f"damaged/{uuid4().hex[:8]}/"
        for key in keys:
            if (data := self.folder.read(key)) is not None:
                self.folder.write(aside + key, data)
