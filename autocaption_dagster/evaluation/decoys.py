"""Decoys: statements very likely to be false of a video, which its verifiers should reject."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import NamedTuple

from autocaption_dagster.hashing import digest
from autocaption_dagster.models.interface import Embedder
from autocaption_dagster.models.judge import similarities
from autocaption_dagster.rows import Candidate, KeyPoint

_EACH = 2  # Of each kind and category, for a video.
_DRAWN = 200
_UNLIKE = 0.6  # Another video's point that is more like one of this video's may be true of both.
# Far apart, since a near miss (beige for white) is often as true.
_PAIRS = """
    white/black green/red blue/orange yellow/purple indoors/outdoors indoor/outdoor daytime/night
    bright/dark large/small tall/short long/short left/right above/below up/down close-up/wide
    open/closed empty/full wet/dry clear/cloudy two/five man/woman boy/girl standing/lying
    stands/lies walking/sitting walks/sits opens/closes enters/leaves rises/falls toward/away
"""
_ONE_WAY = """
    brown/blue gray/pink grey/pink pink/green three/seven wooden/metal running/sleeping runs/sleeps
    holding/throwing holds/throws moving/resting moves/rests flowing/frozen perched/flying
    still/shaky stationary/shaky static/shaky fixed/shaky
"""
_SWAPS = dict(pair.split("/") for pair in (_PAIRS + _ONE_WAY).split())
_SWAPS |= dict(pair.split("/")[::-1] for pair in _PAIRS.split())
_SWAPPABLE = re.compile(rf"(?<![\w-])({'|'.join(_SWAPS)})(?![\w-])")


class Decoy(NamedTuple):
    kind: str  # altered or borrowed
    category: str
    text: str


@dataclass
class VerifiedDecoy(KeyPoint):
    kind: str
    category: str


def decoys(
    points: Sequence[Candidate], others: Sequence[Candidate], embedder: Embedder, seed: int
) -> list[Decoy]:
    """Alters a video's `points`, and borrows from `others`, those of videos in other groups."""

    def lot(text: str) -> str:
        """Its place in a random order, which stays as other videos come and go."""
        return digest(seed, points[0].video_id, text)

    true = [point.text for point in points]
    altered = []
    for point in points:
        text = alter(point.text)
        if text and text not in true:
            altered.append(replace(point, text=text))
    borrowed = nsmallest(_DRAWN, others, key=lambda point: lot(point.text))
    if borrowed:
        alike = similarities(embedder, true, [point.text for point in borrowed]).max(axis=1)
        borrowed = [p for p, most in zip(borrowed, alike, strict=True) if most < _UNLIKE]
    return [*_some("altered", altered, lot), *_some("borrowed", borrowed, lot)]


def alter(point: str) -> str | None:
    """Turns one word into its opposite: the last, which is what the point asserts."""
    if not (found := list(_SWAPPABLE.finditer(point))):
        return None
    before, word, after = point[: found[-1].start()], _SWAPS[found[-1][0]], point[found[-1].end() :]
    article = "n" if word[0] in "aeiou" else ""
    return re.sub(r"\b([Aa])n? $", rf"\1{article} ", before) + word + after


def _some(kind: str, points: list[Candidate], lot: Callable[[str], str]) -> Iterator[Decoy]:
    for category in sorted({point.category for point in points if point.category}):
        texts = {point.text for point in points if point.category == category}
        for text in nsmallest(_EACH, texts, key=lot):
            yield Decoy(kind, category, text)
