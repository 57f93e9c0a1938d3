"""People's verdicts on key points: drawing a sample for them, and keeping what they say."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize
from uuid import uuid4

import pyarrow.compute as pc

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.progress import log
from autocaption_dagster.records import Record, read_records
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.evaluation import REVIEWS
from autocaption_dagster.store.tables.search import VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "y", "true", "1", "pass", "ok"], True),
    **dict.fromkeys(["reject", "rejected", "no", "n", "false", "0", "fail"], False),
}
_SHOWN = ("text", "category", "video", "video_id")  # For the reviewer to read, and not to change.


class _Line(NamedTuple):
    place: str
    point: str
    verdict: bool | None
    shown: dict[str, str]  # Its filled cells among those columns.


def draw(points: Iterable[Row], checked: Container[str], count: int, seed: int) -> list[Row]:
    """A random sample of those not yet checked. A second draw goes on where the first stopped."""
    waiting = [point for point in points if point["key_point_id"] not in checked]
    drawn = sorted(waiting, key=lambda point: digest(seed, point["key_point_id"]))[:count]
    return sorted(drawn, key=lambda point: point["video_id"])  # So each video is watched once.


def take_in(file: Path, store: Store) -> dict[str, bool]:
    """Keeps all of a file's verdicts, or none: a mistake on one line may be a shifted column."""
    lines, unread = [], set[str]()
    for record in read_records(file, {"key_point_id": (), "verdict": ()}):
        lines.append(_line(record))
        unread |= {name for name, cell in record.fields.items() if cell not in (None, "")}
    known = _find({line.point for line in lines}, store)
    _refuse_edits(lines, known, store)

    given: dict[str, bool] = {}
    for place, point, verdict, _ in lines:
        if verdict is not None and given.setdefault(point, verdict) != verdict:
            raise UserError(f"{place}: an earlier line gives {point} the other verdict")
    if not given:
        raise UserError(f"{file} has no verdict yet; write accept or reject in that column")
    if unread := unread - {"key_point_id", "verdict", *_SHOWN}:
        log.warning("Only verdicts are kept, and not the columns %s.", ", ".join(sorted(unread)))
    before, now = verdicts(store), datetime.now(UTC).replace(tzinfo=None)
    changes = [
        known[point][0] | {"accepted": verdict, "reviewed": now}
        for point, verdict in given.items()
        if before.get(point) != verdict
    ]
    if changes:  # Files are read in order of name, and clocks differ between machines.
        store.logs.save(REVIEWS, f"{len(store.logs.read(REVIEWS)):012d}-{uuid4().hex}", changes)
    return given


def verdicts(store: Store) -> dict[str, bool]:
    return {point: review["accepted"] for point, review in _latest(store).items()}


def rejected_by_video(store: Store) -> dict[str, list[str]]:
    rejected = defaultdict(list)
    for point, review in sorted(_latest(store).items()):
        if not review["accepted"]:
            rejected[review["video_id"]].append(point)
    return dict(rejected)


def _latest(store: Store) -> dict[str, Row]:
    return {review["key_point_id"]: review for review in store.logs.read(REVIEWS).to_pylist()}


def _line(record: Record) -> _Line:
    word = record.text("verdict")
    if word is not None and word.lower() not in _VERDICTS:
        raise UserError(f"{record.place}: a verdict is accept, reject or empty, not {word!r}")
    shown = {name: cell for name in _SHOWN if (cell := record.text(name))}
    point = (record.text("key_point_id") or "").lower()
    return _Line(record.place, point, _VERDICTS[word.lower()] if word else None, shown)


def _refuse_edits(lines: list[_Line], known: dict[str, list[Row]], store: Store) -> None:
    """A verdict on a corrected line would be kept as one on the point as it was."""
    names = _video_names(store) if any("video" in line.shown for line in lines) else {}
    for place, point, verdict, shown in lines:
        if not point and "text" in shown:
            raise UserError(f"{place}: there is no key_point_id, and a review cannot add a point")
        if point not in known and (verdict is not None or "text" in shown):
            raise UserError(f"{place}: this home has no key point {point!r}")
        for column, cell in shown.items() if point in known else ():
            if column == "video":
                video = known[point][0]["video_id"]
                stored, cell = [*names.get(video, ()), video], _file_name(cell)
            else:
                stored = [version[column] or "" for version in known[point]]
            if _plain(cell, column) not in (_plain(value, column) for value in stored):
                raise UserError(
                    f"{place}: `{column}` was changed from {stored[0]!r} to {cell!r}, and a review "
                    "cannot edit a point; put it back, and reject the point if it is wrong"
                )


def _plain(cell: str, column: str) -> str:
    """Less what a spreadsheet changes, and the mark that keeps it from running a formula."""
    text = " ".join(normalize("NFC", cell).split()).lstrip("' ")
    return text if column == "text" else text.casefold()


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # It knows both kinds of slash.


def _video_names(store: Store) -> dict[str, list[str]]:
    """Every name that each video's file has had, since a sample may be older than a move."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for head in store.heads(RAW_VIDEOS.name):
        for version in store.versions(head.partition):
            for file in store.read(version, ["video_id", "path"]).to_pylist():
                names[file["video_id"]][_file_name(file["path"])] = None
    return {video: list(file_names) for video, file_names in names.items()}


def _find(ids: Collection[str], store: Store) -> dict[str, list[Row]]:
    """In earlier versions too, since the home may have been rebuilt while people were checking."""
    found = defaultdict(list)
    for head in store.heads(VERIFIED_KEY_POINTS.name):
        earlier = (each for each in store.versions(head.partition) if each.version != head.version)
        for version in chain([head], earlier):
            points = store.read(version, ["key_point_id", "video_id", "text", "category"])
            for point in points.filter(pc.field("key_point_id").isin(list(ids))).to_pylist():
                found[point["key_point_id"]].append(point)
    return dict(found)
