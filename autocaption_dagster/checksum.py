"""A checksum that a file carries inside itself, in a field that other readers pass over."""

import zlib

from autocaption_dagster.errors import UserError

_LABEL, _DIGITS = b"autocaption-crc32=", 8
BLANK = {"checksum": _LABEL.decode() + "0" * _DIGITS}  # To write into a file's own metadata.


class Damaged(UserError):
    """A stored file is missing, or does not hold what was written."""

    def __init__(
        self, address: str, *, missing: bool = False, remedy: str = "`autocaption run` rebuilds it"
    ) -> None:
        self.fault = f"{address} is {'missing' if missing else 'damaged'}"
        super().__init__(f"{self.fault}; {remedy}")


def with_checksum(data: bytes) -> bytes:
    """Fills in the `BLANK` that the file was written with."""
    start = data.rindex(_LABEL) + len(_LABEL)
    view = memoryview(data)
    return b"".join([view[:start], _of_the_rest(view, start), view[start + _DIGITS :]])


def matches_checksum(data: bytes) -> bool | None:
    """None if the file has none."""
    if (found := data.rfind(_LABEL)) < 0:
        return None
    start = found + len(_LABEL)
    return data[start : start + _DIGITS] == _of_the_rest(memoryview(data), start)


def _of_the_rest(data: memoryview, start: int) -> bytes:
    return b"%08x" % zlib.crc32(data[start + _DIGITS :], zlib.crc32(data[:start]))
