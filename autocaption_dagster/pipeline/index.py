"""`video_index` gives each video its id, batch, family and split."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from autocaption_dagster.errors import UserError
from autocaption_dagster.footage.filters import better_copies, junk
from autocaption_dagster.hashing import digest, digest_stream
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.split import with_splits
from autocaption_dagster.progress import progress
from autocaption_dagster.settings import Settings
from autocaption_dagster.storage import Storage, downloads, on_s3
from autocaption_dagster.store.manifest import Entry
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import CLIP, FAMILY, MEASURED
from autocaption_dagster.video.limits import size_fault
from autocaption_dagster.video.source import File

_AT_ONCE = 8
_LISTED = ("genre", "group", "alias")
_EXAMINED = ("refusal", "copy_set", *MEASURED)
_FOUND = ("refusal", "better_copy", *FAMILY, *MEASURED)


def with_batches(
    videos: Iterable[Row], before: list[Row], settings: Settings, limit: int | None
) -> list[Row]:
    """Gives each video its batch. One that has left keeps its row, less its file."""
    known = first_rows(before)
    batches = {video: row["batch"] for video, row in known.items()}
    sizes = Counter(batches.values())
    room = None if limit is None else limit - len({r["video_id"] for r in before if r["path"]})

    rows: list[Row] = []
    for row in videos:
        if row["video_id"] not in batches:
            if room is not None:
                if room <= 0:
                    if rows and rows[-1]["path"] == row["path"]:
                        rows[-1]["partial"] = True
                    continue
                room -= 1
            last = len(sizes)
            full = not last or sizes[_batch(last)] >= settings.batch_size
            batches[row["video_id"]] = _batch(last + full)
            sizes[_batch(last + full)] += 1
        held = known.get(row["video_id"], {})
        row.update({key: held.get(key) for key in _EXAMINED}, batch=batches[row["video_id"]])
        rows.append(row)
    if all(row["fault"] for row in rows) and any(r["path"] and not r["fault"] for r in before):
        why = f"{rows[0]['path']}: {rows[0]['fault']}" if rows else "all are still being written"
        raise UserError(f"no video of the source can be read ({why})")

    gone = dict.fromkeys(("path", "size", "stamp", "fault", "partial", "caption"))
    rows += [known[video] | gone for video in sorted(known.keys() - {r["video_id"] for r in rows})]
    return rows


def first_rows(rows: list[Row]) -> dict[str, Row]:
    return {row["video_id"]: row for row in reversed(rows)}


def unexamined(rows: list[Row]) -> list[Row]:
    """The first row of each video that is yet to be decoded."""
    waiting: dict[str, Row] = {}
    for row in rows:
        if row["path"] and not (row["copy_set"] or row["fault"] or row["refusal"]):
            waiting.setdefault(row["video_id"], row)
    return list(waiting.values())


def file_of(row: Row) -> str:
    """The hash of the file that holds a video."""
    return str(row["file_id"] or row["video_id"])


def assign(rows: list[Row], before: list[Row], settings: Settings) -> None:
    """Gives each row its family, its side and any better copy."""
    with_splits(rows, first_rows(before), settings.test_share, near_copies=settings.near_copies)

    def is_usable(row: Row) -> bool:
        decoded = row["path"] and row["copy_set"] and not row["refusal"]
        return decoded and not junk(row, settings.filters)

    chooses = settings.near_copies and settings.filters.best_copy
    better = better_copies(filter(is_usable, rows)) if chooses else {}
    for row in rows:
        row["better_copy"] = better.get(row["video_id"])


def index_entries(rows: list[Row]) -> dict[str, Entry]:
    """The manifest's entry for each video that the source still has."""
    entries = {}
    for video, copies in by_video(row for row in rows if row["path"]).items():
        listed = [[row[key] for key in _LISTED] for row in copies]
        files = [(row["path"], row["fault"]) for row in copies]
        content = digest(files, listed, [copies[0][key] for key in _FOUND])
        entries[video] = Entry(content, content, copies[0]["batch"], copies[0]["split"])
    return entries


def settled(files: Sequence[File], before: list[Row], settle_s: float) -> list[File]:
    """Leaves a file that may still be arriving as the index has it, or out if it is new."""
    known = {row["path"]: row for row in before}
    # A renamed file keeps its size and time of writing.
    whole = {row["stamp"].rpartition(":")[0] for row in before if row["stamp"]}
    since, found = time.time() - settle_s, []
    for file in files:
        if file.changed <= since or (file.stamp or "").rpartition(":")[0] in whole:
            found.append(file)
        elif row := known.get(file.path):
            found.append(replace(file, size=row["size"], stamp=row["stamp"]))
    return found


def differs(files: Sequence[File], before: list[Row]) -> bool:
    """Whether indexing could change anything, found without reading a video."""
    held = [row for row in before if row["path"]]
    cut = {row["path"] for row in held if row["file_id"]}
    now = {
        (file.path, file.stamp, *listed)
        for file in files
        for listed in [file.listed._replace(caption=None) if file.path in cut else file.listed]
    }
    columns = "path", "stamp", *_LISTED, "listed_split", "caption"
    then = {tuple(row[key] for key in columns) for row in held}
    return now != then or any(row["partial"] for row in held)


def _batch(number: int) -> str:
    return f"batch-{number:04}"


def identified(
    files: Sequence[File], before: list[Row], settings: Settings, storage: Storage
) -> list[Row]:
    """A row for each file, as if it were one video. Only those that changed are hashed."""
    hashed = {(row["path"], row["stamp"]): file_of(row) for row in before if not row["fault"]}
    new = [file for file in files if (file.path, file.stamp) not in hashed]
    keeps = downloads.fit([file.size or 0 for file in new])

    def identify(file: File) -> tuple[str, str | None]:
        fault = file.fault and f"the file cannot be read: {file.fault}"
        fault = size_fault(file.size or 0, settings.limits.gigabytes) or fault
        if not fault and (video := hashed.get((file.path, file.stamp))):
            return video, None
        if not fault:
            folder, name = storage.file(file.path)
            try:
                if keeps and on_s3(file.path):  # So that decoding it downloads nothing more.
                    with downloads.Downloads(storage.cache).copy(folder, name) as (_, video):
                        return video, None
                with folder.open(name) as data:
                    return digest_stream(data), None
            except OSError as error:
                if on_s3(file.path) and error.filename != file.path:  # This machine's disk.
                    raise
                fault = f"the file cannot be read: {error.strerror}"
        return digest("unreadable", file.path), fault

    found = {}
    with progress("Indexing", len(new)) as advance, ThreadPoolExecutor(_AT_ONCE) as pool:
        for file, identity in zip(new, pool.map(identify, new), strict=True):
            found[file.path] = identity
            advance()
    rows = []
    for file in files:
        video, fault = found.get(file.path) or identify(file)
        row = {
            "video_id": video,
            "path": file.path,
            "size": file.size,
            "stamp": file.stamp,
            "fault": fault,
            "listed_split": file.listed.split,
            "caption": file.listed.caption,
        }
        listed = {key: getattr(file.listed, key) for key in _LISTED}
        rows.append(row | listed | dict.fromkeys(("partial", *CLIP)))
    return rows
