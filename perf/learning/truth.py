"""Scores captions against what was rendered. No model and none of the product's rules take part."""

import re
from collections.abc import Sequence

import numpy as np
from scenes import BACKGROUNDS, COLOURS, OUTLINES, Fact

_NEVER_DRAWN = "cube diamond dot flower hexagon line moon octagon oval pentagon rectangle ring sun"
_SAME = {
    **{"plus": "cross", "ball": "circle", "screen": "background", "backdrop": "background"},
    **{"grey": "gray", "violet": "purple", "middle": "center", "centre": "center"},
}
_NOUN = "|".join([*OUTLINES, *_NEVER_DRAWN.split(), "background"])
_COLOUR = "|".join([*COLOURS, *BACKGROUNDS])
_COLOURS = rf"(?:{_COLOUR})(?:(?: and| or)? (?:{_COLOUR}))*"
_PART = re.compile(
    # "In a triangle" is a layout, "pointing left" a shape, and "left of the star" no place.
    rf"\b(?:in an? (?:\w+ )?(?!background)(?:{_NOUN})|point\w+ (?:\w+ the )?\w+"
    rf"|(?:(?P<before>{_COLOURS}) (?:colored |small |large )?)?(?P<noun>{_NOUN})(?:e?s)?"
    rf"|(?:is|are) (?P<after>{_COLOURS})(?=$| and (?:is|has))"
    r"|(?:mov|slid|drift|travel|shift)\w+ (?:\w+ ){0,6}?(?<!from )(?<!from the )"
    r"(?P<motion>left|right|up|down)(?:wards?)?"
    rf"|(?:on|at|in|to) the (?P<place>left|right|top|bottom|center)"
    rf"(?! of the (?:\w+ )?(?:{_NOUN})))\b"
)


def claims(caption: str) -> set[Fact]:
    """A colour counts once for being there (its hue), and again for being on the right thing."""
    text = re.sub(r"\w+", lambda word: _SAME.get(word[0], word[0]), caption.lower())
    found: set[Fact] = {("hue", colour) for colour in re.findall(rf"\b(?:{_COLOUR})\b", text)}
    for sentence in re.split(r"[.!?]", text):
        parts = list(_PART.finditer(sentence))
        noun = next((part["noun"] for part in parts if part["noun"]), None)
        for part in parts if noun else ():
            noun = part["noun"] or noun
            colours = re.findall(_COLOUR, part["before"] or part["after"] or "")
            found |= {("colour", noun, colour) for colour in colours}
            if noun != "background":
                found |= {("thing", noun)}
                found |= {(kind, noun, part[kind]) for kind in ("place", "motion") if part[kind]}
    return found


def counts(caption: str, facts: set[Fact]) -> tuple[int, int, int]:
    """True claims, claims and facts."""
    claimed = claims(caption)
    return len(claimed & facts), len(claimed), len(facts)


def scores(counted: np.ndarray) -> np.ndarray:
    """Precision, recall and F1, micro-averaged over the scenes on the last axis but one."""
    true, claimed, facts = np.moveaxis(counted.sum(-2), -1, 0)
    return np.stack([true / np.maximum(claimed, 1), true / facts, 2 * true / (claimed + facts)], -1)


def compare(base: Sequence[str], tuned: Sequence[str], facts: Sequence[set[Fact]]) -> str:
    """Each score before and after, with a 95% interval of the change from resampling scenes."""
    before, after = (
        np.array([*map(counts, captions, facts, strict=True)]) for captions in (base, tuned)
    )
    drawn = np.random.default_rng(0).integers(len(facts), size=(10_000, len(facts)))
    low, high = np.percentile(scores(after[drawn]) - scores(before[drawn]), [2.5, 97.5], axis=0)
    columns = zip(
        ("precision", "recall", "F1"), scores(before), scores(after), low, high, strict=True
    )
    return "  ".join("{} {:.3f} -> {:.3f} [{:+.3f}, {:+.3f}]".format(*column) for column in columns)


def equally_long(first: str, second: str) -> tuple[str, str]:
    words = min(len(first.split()), len(second.split()))
    return " ".join(first.split()[:words]), " ".join(second.split()[:words])
