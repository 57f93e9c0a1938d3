"""A list file: a row for each video, with its `path` and perhaps more that is known of it."""

import posixpath
import re
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from autocaption_dagster.errors import UserError
from autocaption_dagster.records import Record, parse_records
from autocaption_dagster.storage import Storage, on_s3

LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json")
_LONGEST_CAPTION = 10_000


class Listed(NamedTuple):
    genre: str | None = None
    group: str | None = None
    alias: str | None = None
    split: str | None = None
    caption: str | None = None


def clip_name(stem: str, group: str, number: int) -> str:
    return f"{stem.lstrip('.')[:40] or 'video'}.{group}.clip{number:04}.mp4"


def group_in_name(path: str) -> str | None:
    found = re.search(r"\.([0-9a-f]{24})\.clip\d+\.mp4$", path)
    return found[1] if found else None


def read_list(address: str, storage: Storage) -> list[tuple[str, Listed]]:
    folder, name = storage.file(address)
    if (data := folder.read(name)) is None:
        raise UserError(f"{address} does not exist")
    entries: dict[str, Listed] = {}
    for record in parse_records(BytesIO(data), address, {"path": ["video_path"]}):
        path, listed = _path(record, folder.address("")), _listed(record)
        if entries.setdefault(path, listed) != listed:
            raise UserError(f"{record.place}: {path} is listed before, with other values")
    return list(entries.items())


def _path(record: Record, base: str) -> str:
    if not (path := record.text("path")) or "\0" in path:
        raise UserError(f"{record.place}: the path is empty, or is not a path")
    if on_s3(path):
        return path
    if "://" in path:
        raise UserError(f"{record.place}: a path is a file or an s3:// address; download {path}")
    path = path.replace("\\", "/")
    if on_s3(base):  # Whoever can write to a bucket must not get to name this machine's files.
        return f"s3://{posixpath.normpath(base.removeprefix('s3://') + path)}"
    return posixpath.normpath(Path(base, path).as_posix())


def _listed(record: Record) -> Listed:
    genre, group, split, caption = (
        " ".join(text.split()) if (text := _storable(record, name)) else None
        for name in ("genre", "group", "split", "caption")
    )
    if split and split.lower() not in ("train", "test"):
        raise UserError(f"{record.place}: split is train, test or empty, not {split!r}")
    if caption and len(caption) > _LONGEST_CAPTION:
        raise UserError(f"{record.place}: the caption is over {_LONGEST_CAPTION:,} characters long")
    # A group typed in two letter cases would otherwise land on both sides of the split.
    return Listed(
        genre,
        group and normalize("NFKC", group).casefold(),
        _storable(record, "index"),
        split and split.lower(),
        caption,
    )


def _storable(record: Record, name: str) -> str | None:
    """JSON allows half of a surrogate pair, as where an emoji was cut in two. Parquet does not."""
    text = record.text(name)
    return text and text.encode(errors="replace").decode()
