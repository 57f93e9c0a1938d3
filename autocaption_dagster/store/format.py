"""The version of the store's format, which an older release refuses to read."""

import json
from contextlib import suppress

from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log
from autocaption_dagster.store.files import Files

FORMAT = 1


class Format:
    def __init__(self, files: Files) -> None:
        self._files, self._folder = files, files.folder
        self._stored = _format_in(self._folder.read("format.json"))
        if self._stored > FORMAT:
            address = self._folder.address("format.json")
            raise UserError(
                f"{address} says that the store has format {self._stored}, "
                f"and this release reads up to {FORMAT}; upgrade AutoCaption"
            )

    def record(self) -> None:
        """Writes format.json, unless the store has a sound one."""
        if self._stored:
            return
        found = self._folder.read("format.json")
        if found is not None and not _format_in(found):
            log.warning("%s is damaged; writing it again.", self._folder.address("format.json"))
            self._files.set_aside("format.json")
        self._folder.write("format.json", json.dumps({"format": FORMAT}).encode())
        self._stored = FORMAT


def _format_in(data: bytes | None) -> int:
    """The format's number, or 0 if it cannot be told."""
    with suppress(ValueError, KeyError, TypeError):
        return max(0, int(json.loads(data or "")["format"]))
    return 0
