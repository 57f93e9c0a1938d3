"""The `grounded` scorer: a caption's F1 against the video's own benchmark."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import starmap
from math import inf
from statistics import fmean

from autocaption_dagster.protocols import Assessment
from autocaption_dagster.reflection.dimensions import categories_of, first_prompt
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import BenchmarkPoint
from autocaption_dagster.rules.asked import sentences_asked
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.search.support import CREDIT, Support, support_for, weight_of
from autocaption_dagster.search.verification import needs_measuring
from autocaption_dagster.settings import Settings
from autocaption_dagster.video.video import Video

_POINTS_A_SENTENCE = 3
_SURE = 1.0  # Log-odds above every cut-off.


@dataclass(frozen=True)
class GroundedScorer:
    video: Video
    benchmark: list[BenchmarkPoint]
    roles: Roles
    settings: Settings
    rejected: Collection[str] = ()  # By people.

    def points(self, dimension: str, *, surely: bool = False) -> list[str]:
        """The key points that a caption of this dimension should state, the surest first."""
        points, wanted = self._surest_first, categories_of(dimension, self.settings)
        if dimension == "short":
            points = [point for point in points if point.overall] or points
        if surely:
            points = [p for p in points if p.clearance is None or p.clearance >= _SURE]
        return [point.text for point in points if point.category in wanted]

    async def score(self, captions: dict[str, str]) -> dict[str, Assessment | None]:
        held = await self._support(list(captions.values()))
        scoring = map(self._assess, captions, captions.values(), held, strict=True)
        return dict(zip(captions, await asyncio.gather(*scoring), strict=True))

    async def unsound(self, texts: list[str], dimension: str) -> set[str]:
        """Those with a refuted statement, or an unproven move or cut that nobody asked about."""

        def fails(statement: str, held: Support | None) -> bool:
            unproven = held == "unknown" and needs_measuring(statement, self.roles)
            return held == "refuted" or (unproven and dimension != "camera")

        found = zip(texts, await self._support(texts), strict=True)
        return {text for text, holds in found if any(starmap(fails, (holds or {}).items()))}

    async def _support(self, texts: list[str]) -> list[dict[str, Support | None] | None]:
        """For each text, each of its statements."""
        extracted = await self.roles.extractor.extract(texts)
        distinct = dict.fromkeys(text for statements in extracted for text in statements or ())
        points = [point.text for point in self._surest_first]
        holds = await support_for(
            list(distinct), points, self.video, self.roles, self.roles.judge, self.rejected
        )
        return [
            None if statements is None else {text: holds[text] for text in statements}
            for statements in extracted
        ]

    @property
    def _surest_first(self) -> list[BenchmarkPoint]:
        return sorted(self.benchmark, key=lambda p: -inf if p.clearance is None else -p.clearance)

    async def _assess(
        self, dimension: str, caption: str, holds: dict[str, Support | None] | None
    ) -> Assessment | None:
        if holds is None:
            return None
        points, said = self.points(dimension), list(dict.fromkeys([*sentences(caption), *holds]))
        covered = await self.roles.judge.entailed(said, points)
        if None in (*holds.values(), *covered):
            return None
        untrue = [statement for statement, held in holds.items() if held != "supported"]
        missing = [point for point, stated in zip(points, covered, strict=True) if not stated]
        precision = max(fmean([CREDIT[held] for held in holds.values()] or [0]), 0)
        length = sentences_asked(first_prompt(dimension, self.roles.prompts, self.settings).text)
        score = 100 * f1(precision, self._recall(points, set(missing), length))

        short_words = self.settings.reflection.grounded.short_words
        excess = len(caption.split()) / short_words if dimension == "short" else 0
        excess = max(excess, len(sentences(caption)) / length if length else 0)
        faults = {"missing": missing, "untrue": untrue, "too_long": excess > 1}
        suggestion = self.roles.prompts.render("scorer", "grounded", **faults)
        score = round(score / max(excess, 1), 2)
        return Assessment(score, suggestion, missing, untrue, excess > 1)

    def _recall(self, points: list[str], missing: set[str], length: int | None) -> float:
        """A caption of two sentences cannot be asked for twenty points, so it has room for fewer.

        Up to a third of that is kept for measured points, which no other can make up for.
        """
        weights = {
            p.text: weight_of(p.text, p.category) for p in self.benchmark if p.text in points
        }
        events = {p.text for p in self.benchmark if p.origin == "measured"} & weights.keys()

        def weight(texts: Iterable[str]) -> float:
            return sum(weights[text] for text in texts)

        room = min(weight(weights), _POINTS_A_SENTENCE * (length or inf))
        lost = max(min(weight(events), room / 3) - weight(events - missing), 0)
        earned = min(weight(weights.keys() - missing), room - lost)
        return earned / max(room, 1)  # Bare names never fill it.


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
