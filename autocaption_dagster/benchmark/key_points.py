"""From a video's tree to its candidate key points, and from those to its benchmark."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean

from autocaption_dagster.benchmark.levels import farthest_first
from autocaption_dagster.hashing import digest
from autocaption_dagster.protocols import Label, failure
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import (
    BenchmarkPoint,
    Candidate,
    Kept,
    TreeNode,
    Verdict,
    clearances,
    measured,
)
from autocaption_dagster.rules.entailment import entails
from autocaption_dagster.search.verification import needs_measuring
from autocaption_dagster.settings.search import BenchmarkSettings

BY_VERIFIERS = "^rejected by|^no verdict|barely verified"  # Among the reasons for not passing.


def key_point_id(video_id: str, text: str) -> str:
    return digest(video_id, text)


async def collect(
    nodes: Sequence[TreeNode], roles: Roles, settings: BenchmarkSettings
) -> Kept[Candidate]:
    """Flattens, filters, categorises and levels the key points of one tree."""
    points = await sift(_flatten(nodes), roles, settings)
    drops = Counter(point.reason for point in points if point.reason)
    drops["stated before"] = sum(len(node.key_points) for node in nodes) - len(points)
    return Kept(points, drops)


async def sift(
    candidates: Sequence[Candidate], roles: Roles, settings: BenchmarkSettings
) -> list[Candidate]:
    """Each candidate with its category, whether it passed and why not, and its level."""
    points = [replace(point, level=None, twin_id=None) for point in candidates]
    labels = await roles.categoriser.label([point.text for point in points])
    for point, label in zip(points, labels, strict=True):
        point.category = label.category if label else None
        point.passed, point.reason = _outcome(point, label)
    # An action has a margin of its own only where the pixels show that something happens.
    travels = any(point.origin == "measured" and point.category == "action" for point in points)
    if roles.measures and not travels:
        widest = max(settings.action_margin, settings.mean_margin)
        settings = settings.model_copy(update={"action_margin": widest})
    for point in points:
        if point.passed and (reason := _shortfall(point, roles, settings)):
            point.passed, point.reason = False, reason
    if not _understood(points, settings):
        for point in (point for point in points if point.passed):
            point.passed, point.reason = False, "the models do not understand the video"

    best_first = sorted((point for point in points if point.passed), key=_doubt)
    if settings.entailed_twins:
        _mark_entailed(best_first)
    _level([point for point in best_first if not point.twin_id], roles)
    return points


def keep_below(
    threshold: float, points: Sequence[Candidate], split: str, rejected: Container[str] = ()
) -> Kept[BenchmarkPoint]:
    """A twin does not come back in place of a point that people rejected: it says the same."""
    passed = [point for point in points if point.passed]
    kept = [point for point in passed if _level_of(point) < threshold]
    displaced = [point for point in passed if _level_of(point) >= threshold]

    # A kept point stands for the twins that it displaced, so it is `overall` if one of them was.
    overall = {point.key_point_id for point in passed if point.overall}
    for point in sorted(displaced, key=_level_of, reverse=True):
        if point.key_point_id in overall and point.twin_id:
            overall.add(point.twin_id)

    rows = [
        _benchmark_point(point, split, point.key_point_id in overall)
        for point in kept
        if point.key_point_id not in rejected
    ]
    drops = {"near-duplicate": len(displaced), "rejected in review": len(kept) - len(rows)}
    return Kept(rows, drops)


def _level_of(passed: Candidate) -> float:
    assert passed.level is not None
    return passed.level


def _benchmark_point(point: Candidate, split: str, overall: bool) -> BenchmarkPoint:
    assert point.category
    return BenchmarkPoint(
        video_id=point.video_id,
        split=split,
        key_point_id=point.key_point_id,
        text=point.text,
        category=point.category,
        overall=overall,
        origin=point.origin,
        start_s=point.start_s,
        end_s=point.end_s,
        clearance=None if (clearance := _clearance(point)) == inf else clearance,
    )


def _outcome(point: Candidate, label: Label | None) -> tuple[bool | None, str | None]:
    def said(answer: bool | None) -> str:
        return " and ".join(v.verifier for v in point.verdicts if v.accepted is answer)

    if said(False):
        return False, f"rejected by {said(False)}"
    if label and label.fault and point.origin != "measured":
        return False, label.fault
    if said(None):
        return None, f"no verdict from {said(None)}"
    return (True, None) if label else (None, failure("categoriser"))


def _shortfall(point: Candidate, roles: Roles, settings: BenchmarkSettings) -> str | None:
    """Why a point that every verifier accepts is left out all the same."""
    if measured(point.verdicts):
        return "repeats a measured point" if point.origin == "search" else None
    if needs_measuring(point.text, roles):
        return "a camera move or a cut that was not measured"
    if to_spare(point.verdicts, point.category, point.mentions, settings) < 0:
        lone = point.mentions == 1 and _clearance(point) < settings.lone_margin
        return "stated once, and barely verified" if lone else "barely verified"
    return None


def _understood(points: Sequence[Candidate], settings: BenchmarkSettings) -> bool:
    """Where the verifiers doubt nearly all that the describer says, much of the rest is false."""
    asked = [p for p in points if p.passed is not None and not measured(p.verdicts)]
    accepted = [p for p in asked if all(verdict.accepted for verdict in p.verdicts)]
    sure = sum(to_spare(p.verdicts, None, p.mentions, settings) >= 0 for p in accepted)
    return sure >= settings.least_passed * len(asked)


def to_spare(
    verdicts: Sequence[Verdict], category: str | None, mentions: int, settings: BenchmarkSettings
) -> float:
    """By how much a point clears the nearest of the benchmark's margins. Below 0, it does not."""
    own = {"action": settings.action_margin, "camera": settings.camera_margin}
    on_average = own.get(category or "", settings.mean_margin)
    each = max(settings.margin, settings.lone_margin if mentions == 1 else 0)
    cleared = clearances(verdicts)
    return min(min(cleared) - each, fmean(cleared) - on_average)


def _clearance(point: Candidate) -> float:
    return min(clearances(point.verdicts))


def _flatten(nodes: Sequence[TreeNode]) -> list[Candidate]:
    by_text: dict[str, Candidate] = {}
    for node in nodes:  # The overall nodes come first.
        for point in node.key_points:
            if point.text not in by_text:
                by_text[point.text] = Candidate(
                    video_id=node.video_id,
                    key_point_id=key_point_id(node.video_id, point.text),
                    node_id=node.node_id,
                    overall=node.action == "overall",
                    text=point.text,
                    verdicts=point.verdicts,
                    start_s=node.start_s,
                    end_s=node.end_s,
                )
            candidate = by_text[point.text]
            candidate.mentions += 1
            if node.action == "seed" and candidate.origin != "measured":
                candidate.origin, candidate.overall = "seed", True
            if node.action == "measured":  # It knows better than a model that said the same.
                candidate.origin = "measured"
            # What one shot shows may be lost among the whole video's frames.
            refused = not all(verdict.accepted for verdict in candidate.verdicts)
            if node.action == "measured" or (node.action == "shot" and point.passed and refused):
                candidate.verdicts = point.verdicts
                candidate.start_s, candidate.end_s = node.start_s, node.end_s
    return list(by_text.values())


def _doubt(point: Candidate) -> tuple[bool, float, str]:
    margins = sum(verdict.margin or 0 for verdict in point.verdicts)
    return point.origin != "measured", -margins, point.text


def _mark_entailed(best_first: list[Candidate]) -> None:
    """A point that another entails is its twin at every threshold. Of equals, the best stays."""
    for point in reversed(best_first):
        if point.origin == "measured":
            continue
        others = (other for other in best_first if other is not point and not other.twin_id)
        if fuller := next((other for other in others if entails(other.text, point.text)), None):
            point.level, point.twin_id = 1.0, fuller.key_point_id


def _level(best_first: list[Candidate], roles: Roles) -> None:
    if not best_first:
        return
    vectors = roles.embedder.embed([point.text for point in best_first])
    # To an embedder, going left is much like going right.
    distinct = sum(point.origin == "measured" for point in best_first)
    levels = farthest_first(vectors, distinct=max(distinct, 1))
    for point, (level, twin) in zip(best_first, levels, strict=True):
        point.level = level
        point.twin_id = None if twin is None else best_first[twin].key_point_id
