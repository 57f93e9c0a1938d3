"""What a set of pairs would teach, besides better captions."""

import re
from collections.abc import Sequence
from statistics import fmean, median

from autocaption_dagster.rows import PreferencePair


def copied(caption: str, prompt: str) -> float:
    """The share of a caption's words of four letters or more that its prompt holds."""
    words, given = (re.findall(r"\w{4,}", text.lower()) for text in (caption, prompt))
    return fmean(word in given for word in words) if words else 0.0


def audit(pairs: Sequence[PreferencePair]) -> dict[str, float]:
    """A figure is left out if no pair has it, as with those that an earlier release stored."""
    if not pairs:
        return {}
    gaps = [pair.gap for pair in pairs]
    shares: dict[str, Sequence[float | None]] = {
        "chosen is longer": [len(p.chosen.split()) > len(p.rejected.split()) for p in pairs],
        "reflection fired": [pair.reflected for pair in pairs],
        "chosen is written up": [pair.written_up for pair in pairs],
        "chosen is copied from its prompt": [pair.copied for pair in pairs],
    }
    known = {name: [v for v in values if v is not None] for name, values in shares.items()}
    figures = {"least gap": min(gaps), "median gap": median(gaps), "widest gap": max(gaps)}
    figures |= {name: fmean(values) for name, values in known.items() if values}
    return {name: round(float(figure), 3) for name, figure in figures.items()}
