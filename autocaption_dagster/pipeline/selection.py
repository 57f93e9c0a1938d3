"""The videos that `forget` is asked for: which they are, and the adapters that they trained."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from json import dumps
from pathlib import PurePosixPath

import pyarrow as pa

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError, some_of
from autocaption_dagster.files import expanded
from autocaption_dagster.hashing import digest_file
from autocaption_dagster.pipeline.index import file_of
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.storage import on_s3
from autocaption_dagster.store.forgotten import Forgotten
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.source import SUFFIXES

_COLUMNS = ["video_id", "file_id", "path", "stamp", "corrections", "copy_set", "partial"]


@dataclass(frozen=True)
class Selection:
    ids: set[str]
    rows: list[Row]  # What any version of the index says of them.
    files: list[Row]  # Those of the rows whose file holds no other video.
    adapters: dict[str, set[str]]  # By video: their folders in the store.
    near_copies: list[str]  # The files that stay, though they look the same.
    other_names: set[str]  # Of the files that stay.

    def names(self, video: str) -> set[str]:
        paths = {row["path"] for row in self.files if row["video_id"] == video}
        return paths | {PurePosixPath(path).name for path in paths}

    def unnamer(self) -> Callable[[str], str]:
        """Takes the names of their files out of a text, also where it is JSON within JSON."""
        paths = {row["path"] for row in self.files}
        forms = paths | {PurePosixPath(path).name for path in paths} - self.other_names
        for _ in range(2):
            forms |= {dumps(f, ensure_ascii=a)[1:-1] for f in forms for a in (False, True)}
        longest_first = "|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)"
        named = re.compile(rf"(?:(?<![\w./-])|(?<=\\n))(?:{longest_first})(?![\w-]|\.\w)")
        return lambda text: named.sub("a forgotten video", text)


def select(store: Store, names: Sequence[str]) -> Selection:
    """A name is an id, a path or a file's name. A long file stands for all its clips."""
    head, forgotten = store.current(INDEX), Forgotten(store.logs)
    now = [row for row in (store.read(head, _COLUMNS).to_pylist() if head else ()) if row["path"]]
    ever = _ever_indexed(store)
    ids = {video for name in names for video in _named(name, now, ever, forgotten)}
    ids |= {row["video_id"] for row in ever if row["file_id"] in ids}
    others = [
        row for row in ever if row["video_id"] not in ids and row["video_id"] not in forgotten.ids
    ]
    rows = [row for row in ever if row["video_id"] in ids]
    others += [row for row in now if row["partial"]]
    # With its last clip goes the file.
    ids |= {row["file_id"] for row in rows} - {row["file_id"] for row in others} - {None}

    whole = [row for row in rows if not row["file_id"] or row["file_id"] in ids]
    staying = [row for row in now if row["video_id"] not in ids]
    in_use, sets = {row["path"] for row in staying}, {row["copy_set"] for row in rows} - {None}
    return Selection(
        ids,
        rows,
        files=[row for row in whole if row["path"] and row["path"] not in in_use],
        adapters=_adapters(store, ids, forgotten),
        near_copies=sorted({row["path"] for row in staying if row["copy_set"] in sets}),
        other_names={PurePosixPath(path).name for path in in_use},
    )


def _ever_indexed(store: Store) -> list[Row]:
    found: list[pa.Table] = []
    for version in store.versions(INDEX):
        both = pa.concat_tables([*found, store.read(version, _COLUMNS)])
        found = [both.group_by(_COLUMNS, use_threads=False).aggregate([])]
    return [row for distinct in found for row in distinct.to_pylist()]


def _named(name: str, now: list[Row], ever: list[Row], forgotten: Forgotten) -> set[str]:
    if name in forgotten.ids or any(name in (row["video_id"], row["file_id"]) for row in ever):
        return {name}
    file = expanded(name)
    paths = {name} if on_s3(name) else {os.path.abspath(file), os.path.realpath(file)}  # noqa: PTH100
    if file.is_dir():
        raise UserError(f"{name} is a folder; name the videos in it")
    present = {row["video_id"] for row in now}
    left = [row for row in ever if row["path"] and row["video_id"] not in present]
    # A file may have been replaced since it was indexed, or only ever have been captioned.
    its_bytes = {digest_file(file)} if file.is_file() and file.suffix.lower() in SUFFIXES else set()

    def at_the_path(rows: list[Row]) -> set[str]:
        return {file_of(row) for row in rows if row["path"] in paths}

    def by_name(rows: list[Row]) -> set[str]:
        rows = [row for row in rows if PurePosixPath(row["path"]).name == name]
        places = sorted({row["path"] for row in rows})
        if len(places) > 1 and len(set(map(file_of, rows))) > 1:
            raise UserError(f"several videos are named {name} ({some_of(places)}); give a path")
        return set(map(file_of, rows))

    earlier = {video for path in paths for video in forgotten.named(path)}
    found = at_the_path(now) | its_bytes or at_the_path(left) | earlier
    # A name that was forgotten must not pass to a namesake when the command is run again.
    if not (found := found or forgotten.named(name) or by_name(now) or by_name(left)):
        raise UserError(f"this home has no video {name}; give a video_id, a path or a file's name")
    return found


def _adapters(store: Store, ids: set[str], forgotten: Forgotten) -> dict[str, set[str]]:
    @cache
    def among(partition: Partition, version: str) -> set[str]:
        try:
            rows = store.read(store.version(partition, version), ["video_id"])
        except Damaged:
            return ids
        return ids & set(rows["video_id"].to_pylist())

    def versions(table: str) -> Iterator[Manifest]:
        return (each for at in store.partitions(table) for each in store.versions(at))

    trained: dict[str, set[str]] = {}
    parents: dict[str, str | None] = {}
    examples: set[str] = set()
    for stage in (stage for stage in STAGES.values() if stage.trains):
        assert stage.reads
        examples.update(*(among(v.partition, v.version) for v in versions(stage.reads.name)))
        for checkpoint in versions(stage.table.name):
            for row in store.rows(checkpoint):
                parents[row["path"]] = row.get("start_from")
                trained.setdefault(row["path"], set()).update(
                    *(among(*read) for read in checkpoint.upstream)
                )
    # One whose training or commit was cut short has no lineage, and may have had any example.
    begun = [f"adapters/{at.name}" for at in store.root.glob("adapters/*.work")]
    for path in [*(f"adapters/{name}" for name in store.folder.folders("adapters/")), *begun]:
        trained.setdefault(path, examples)
    found = {video: {path for path, used in trained.items() if video in used} for video in ids}
    for row in forgotten.rows:
        found.get(row["video_id"], set()).update(row["adapters"])
    for paths in found.values():
        while heirs := {path for path, parent in parents.items() if parent in paths} - paths:
            paths |= heirs
    return found
