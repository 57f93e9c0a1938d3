"""Ids, fingerprints and seeds, all derived from content."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from io import BufferedIOBase
from pathlib import Path

_LENGTH = 24
_to_json = json.JSONEncoder(sort_keys=True).encode  # `dumps` would make an encoder each time.


def digest(*parts: object) -> str:
    """A hash of JSON-like values that does not depend on the order of keys."""
    return hashlib.sha256(_to_json(parts).encode()).hexdigest()[:_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return digest_stream(file)


def digest_stream(file: BufferedIOBase) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]


def digest_rows(rows: Iterable[Mapping[str, object]]) -> str:
    """`digest` of their list, a row at a time. A null column and one left unset are the same."""
    hashed = hashlib.sha256(b"[[")
    for number, row in enumerate(rows):
        filled = {key: value for key, value in row.items() if value is not None}
        hashed.update(f"{', ' if number else ''}{_to_json(filled)}".encode())
    hashed.update(b"]]")
    return hashed.hexdigest()[:_LENGTH]


def seed_from(*parts: object) -> int:
    """A 31-bit seed, the widest that every back end takes."""
    return int(digest(*parts), 16) % 2**31


def file_stamp(path: Path) -> str:
    return stamp_of(path.stat())


def stamp_of(stat: os.stat_result) -> str:
    """Changes whenever the bytes may have. Copying tools can keep mtime, but not ctime."""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
