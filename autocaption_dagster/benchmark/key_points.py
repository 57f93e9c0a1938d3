"""From a video's tree to its candidate key points, and from those to its benchmark."""

from collections import Counter
from collections.abc import Container

from autocaption_dagster.benchmark.levels import farthest_first
from autocaption_dagster.hashing import digest
from autocaption_dagster.protocols import Label, failure
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings.search import BenchmarkSettings
from autocaption_dagster.store.tables import Output, Row
from autocaption_dagster.store.tables.search import BENCHMARK


async def collect(nodes: list[Row], roles: Roles, settings: BenchmarkSettings) -> Output:
    """Flattens, filters, categorises and levels the key points of one tree."""
    points = await sift(_flatten(nodes), roles, settings)
    drops = Counter(point["reason"] for point in points if point["reason"])
    drops["stated before"] = sum(len(node["key_points"]) for node in nodes) - len(points)
    return Output(points, drops)


async def sift(candidates: list[Row], roles: Roles, settings: BenchmarkSettings) -> list[Row]:
    """Each candidate with its category, whether it passed and why not, and its level."""
    points: list[Row] = [point | {"level": None, "twin_id": None} for point in candidates]
    labels = await roles.categoriser.label([point["text"] for point in points])
    for point, label in zip(points, labels, strict=True):
        passed, reason = _outcome(point["verdicts"], label)
        if passed and point["mentions"] == 1 and _clearance(point) < settings.lone_margin:
            passed, reason = False, "stated once, and barely verified"
        point |= {"category": label and label.category, "passed": passed, "reason": reason}

    _level(sorted((point for point in points if point["passed"]), key=_doubt), roles)
    return points


def keep_below(
    threshold: float, points: list[Row], split: str, rejected: Container[str] = ()
) -> Output:
    """A twin does not come back in place of a point that people rejected: it says the same."""
    passed: dict[str, Row] = {
        point["key_point_id"]: point | {"split": split} for point in points if point["passed"]
    }
    # A kept point stands for the twins that it displaced, so it is `overall` if one of them was.
    for point in sorted(passed.values(), key=lambda point: -point["level"]):
        if point["level"] >= threshold and point["overall"]:
            passed[point["twin_id"]]["overall"] = True
    kept = [point for point in passed.values() if point["level"] < threshold]
    rows = [
        {column: point[column] for column in BENCHMARK.own_columns}
        for point in kept
        if point["key_point_id"] not in rejected
    ]
    drops = {"near-duplicate": len(passed) - len(kept), "rejected in review": len(kept) - len(rows)}
    return Output(rows, drops)


def _outcome(verdicts: list[Row], label: Label | None) -> tuple[bool | None, str | None]:
    def said(answer: bool | None) -> str:
        return " and ".join(v["verifier"] for v in verdicts if v["accepted"] is answer)

    if said(False):
        return False, f"rejected by {said(False)}"
    if label and label.fault:
        return False, label.fault
    if said(None):
        return None, f"no verdict from {said(None)}"
    return (True, None) if label else (None, failure("categoriser"))


def _clearance(point: Row) -> float:
    known = [v["margin"] - v["cutoff"] for v in point["verdicts"] if v["margin"] is not None]
    return float(min(known, default=float("inf")))


def _flatten(nodes: list[Row]) -> list[Row]:
    points: dict[str, Row] = {}
    for node in nodes:  # The overall nodes come first.
        for point in node["key_points"]:
            points.setdefault(
                point["text"],
                {
                    "video_id": node["video_id"],
                    "key_point_id": digest(node["video_id"], point["text"]),
                    "node_id": node["node_id"],
                    "overall": node["action"] == "overall",
                    "text": point["text"],
                    "verdicts": point["verdicts"],
                    "mentions": 0,
                },
            )["mentions"] += 1
    return list(points.values())


def _doubt(point: Row) -> tuple[float, str]:
    return -sum(verdict["margin"] or 0 for verdict in point["verdicts"]), point["text"]


def _level(best_first: list[Row], roles: Roles) -> None:
    if not best_first:
        return
    vectors = roles.embedder.embed([point["text"] for point in best_first])
    for point, (level, twin) in zip(best_first, farthest_first(vectors), strict=True):
        point["level"] = level
        point["twin_id"] = None if twin is None else best_first[twin]["key_point_id"]
