"""People's verdicts on key points: drawing a sample for them, and keeping what they say."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pyarrow.compute as pc

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.records import read_records
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.evaluation import REVIEWS
from autocaption_dagster.store.tables.search import VERIFIED_KEY_POINTS

_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "y", "true", "1", "pass", "ok"], True),
    **dict.fromkeys(["reject", "rejected", "no", "n", "false", "0", "fail"], False),
}


def draw(points: Iterable[Row], checked: Container[str], count: int, seed: int) -> list[Row]:
    """A random sample of those not yet checked. A second draw goes on where the first stopped."""
    waiting = [point for point in points if point["key_point_id"] not in checked]
    drawn = sorted(waiting, key=lambda point: digest(seed, point["key_point_id"]))[:count]
    return sorted(drawn, key=lambda point: point["video_id"])  # So each video is watched once.


def take_in(file: Path, store: Store) -> dict[str, bool]:
    """Keeps all of a file's verdicts, or none: a mistake on one line may be a shifted column."""
    given: dict[str, bool] = {}
    places = {}
    for record in read_records(file, {"key_point_id": (), "verdict": ()}):
        point, word = (record.text("key_point_id") or "").lower(), record.text("verdict")
        if word is None:
            continue
        if (verdict := _VERDICTS.get(word.lower())) is None:
            raise UserError(f"{record.place}: a verdict is accept, reject or empty, not {word!r}")
        if given.setdefault(point, verdict) != verdict:
            raise UserError(f"{record.place}: an earlier line gives {point} the other verdict")
        places[point] = record.place
    if not given:
        raise UserError(f"{file} has no verdict yet; write accept or reject in that column")

    known = _find(given, store)
    if unknown := [point for point in given if point not in known]:
        raise UserError(f"{places[unknown[0]]}: this home has no key point {unknown[0]!r}")
    before, now = verdicts(store), datetime.now(UTC).replace(tzinfo=None)
    changes = [
        known[point] | {"accepted": verdict, "reviewed": now}
        for point, verdict in given.items()
        if before.get(point) != verdict
    ]
    if changes:  # Files are read in order of name, and clocks differ between machines.
        store.save_log(REVIEWS, f"{len(store.log(REVIEWS)):012d}-{uuid4().hex}", changes)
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
    return {review["key_point_id"]: review for review in store.log(REVIEWS).to_pylist()}


def _find(ids: Collection[str], store: Store) -> dict[str, Row]:
    """In earlier versions too, since the home may have been rebuilt while people were checking."""
    found: dict[str, Row] = {}
    for head in store.heads(VERIFIED_KEY_POINTS.name):
        for version in store.history(head.partition):
            if len(found) == len(ids):
                return found
            points = store.read(version, ["key_point_id", "video_id", "text"])
            wanted = points.filter(pc.field("key_point_id").isin(list(ids)))
            found |= {point["key_point_id"]: point for point in wanted.to_pylist()}
    return found
