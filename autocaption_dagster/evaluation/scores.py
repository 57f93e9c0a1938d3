"""Precision and recall, each micro-averaged, and their harmonic mean.

MCTS-VCB's judgements count one each. The `grounded` metric's have a weight, and a verdict.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from autocaption_dagster.evaluation.intervals import Array, bootstrap, caution, harmonic_mean, share
from autocaption_dagster.protocols import CATEGORIES
from autocaption_dagster.rows import ReferencePoint
from autocaption_dagster.search.support import CREDIT
from autocaption_dagster.store.tables import Row

OVERALL = "overall"
_SIDES = ("precision", "recall")
COUNTED = ("side", "category", "entailed", "verdict", "weight")


@dataclass(frozen=True)
class Reference:
    """What one video's caption is held against."""

    id: str
    points: list[ReferencePoint]
    paths: tuple[str, ...] = ()
    alias: str | None = None  # Another id that a captions file may use.
    group: str | None = None
    genre: str | None = None
    description: str = ""  # DREAM-1K's.
    rejected: Sequence[str] = ()  # Statements that people found false.


@dataclass(frozen=True)
class Tally:
    """One model's judgements, counted by video: each side's credit, failures and total."""

    counts: Array
    groups: list[str]
    failures: int

    @classmethod
    def of(
        cls, judged: Mapping[str, Sequence[Row]], videos: Sequence[Reference], category: str | None
    ) -> Tally:
        counts, failures = np.zeros((len(videos), len(_SIDES), 3)), 0
        for place, video in enumerate(videos):
            rows = [row for row in judged[video.id] if category in (None, OVERALL, row["category"])]
            counts[place] = [_count(rows, side) for side in _SIDES]
            failures += sum(row["entailed"] is None for row in rows)
        groups = [video.group or video.id for video in videos]
        return cls(counts.reshape(len(videos), 6), groups, failures)

    def shares(self) -> Row:
        """A failed judgement stays in the total, so that no caption gains by causing one."""
        total = self.counts.sum(axis=0)
        result: Row = {
            side: None if 0 < count == failed else float(share(max(hits, 0), count))
            for side, (hits, failed, count) in zip(_SIDES, total.reshape(2, 3), strict=True)
        }
        if not total[-1]:  # There is no point to recall.
            result["recall"] = None
        return result

    def scores(self) -> Row:
        total, result = self.counts.sum(axis=0), self.shares()
        known, groups = None not in result.values(), len(set(self.groups))
        low, high = bootstrap(self.counts, self.groups, _f1) if known else (None, None)
        return result | {
            "f1": float(_f1(total)) if known else None,
            "f1_low": low,
            "f1_high": high,
            "videos": len(self.groups),
            "groups": groups,
            "failed": self.failures,
            "note": caution(groups) if total[-1] else "There is no key point to score this on.",
        }

    def gain_over(self, base: Tally) -> Row:
        """The gain is paired: each draw takes the same videos for both models."""

        def gain(totals: Array) -> Array:
            return _f1(totals[..., :6]) - _f1(totals[..., 6:])

        if None in (*self.shares().values(), *base.shares().values()):
            return dict.fromkeys(("gain", "gain_low", "gain_high"))
        both = np.hstack([self.counts, base.counts])
        low, high = bootstrap(both, self.groups, gain, (-1, 1))
        return {"gain": float(gain(both.sum(axis=0))), "gain_low": low, "gain_high": high}


def slices(
    videos: Sequence[Reference], judgements: Iterable[Row]
) -> Iterator[tuple[str | None, str | None, list[Reference]]]:
    """The category, genre and videos of each row of a breakdown."""
    found = {row["category"] for row in judgements if row["side"] == "recall" and row["category"]}
    for category in (OVERALL, *CATEGORIES, *sorted(found.difference(CATEGORIES))):
        yield category, None, list(videos)
    for genre in sorted({video.genre for video in videos if video.genre}):
        yield None, genre, [video for video in videos if video.genre == genre]


def _count(rows: Sequence[Row], side: str) -> tuple[float, float, float]:
    credit = failed = total = 0.0
    for row in rows:
        if row["side"] == side:
            weight = row.get("weight") or 1.0
            credit += weight * CREDIT.get(row.get("verdict"), bool(row["entailed"]))
            failed += weight * (row["entailed"] is None)
            total += weight
    return credit, failed, total


def _f1(totals: Array) -> Array:
    return harmonic_mean(
        share(np.maximum(totals[..., 0], 0), totals[..., 2]), share(totals[..., 3], totals[..., 5])
    )
