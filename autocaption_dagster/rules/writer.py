"""Writes key points up as one caption, in their own sentences."""

from collections.abc import Sequence

from autocaption_dagster.rules.categoriser import category
from autocaption_dagster.rules.extractor import key_points

_ORDER = ("action", "appearance", "object", "environment", "camera")


def write_up(facts: Sequence[str]) -> str:
    """What happens comes first. A fact that another one already states is left out."""
    stated = {part for fact in facts for part in key_points(fact) if part != fact}
    kept = [fact for fact in dict.fromkeys(facts) if fact not in stated]
    return " ".join(sorted(kept, key=lambda fact: _ORDER.index(category(fact))))
