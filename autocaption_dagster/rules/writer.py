"""Writes key points up as one caption, in their own sentences."""

from collections.abc import Sequence
from functools import lru_cache

from autocaption_dagster.rules.categoriser import category
from autocaption_dagster.rules.extractor import key_points, taken_for_granted
from autocaption_dagster.rules.grammar import parse

_ORDER = ("action", "appearance", "object", "environment", "camera")


def write_up(facts: Sequence[str]) -> str:
    """What happens comes first. A fact that another one already states is left out."""
    stated = {part for fact in facts for part in _parts(fact)}
    kept = [fact for fact in dict.fromkeys(facts) if parse(fact).text not in stated]
    return " ".join(sorted(kept, key=lambda fact: _ORDER.index(category(fact))))


@lru_cache(maxsize=4096)  # The refiner writes a draft for each number of facts.
def _parts(fact: str) -> frozenset[str]:
    parts = [*map(parse, key_points(fact)), *taken_for_granted(parse(fact))]
    return frozenset(part.text for part in parts) - {parse(fact).text}
