"""A user's own categories, where rules play the categoriser."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from autocaption_dagster.models.interface import Embedder, Vectors
from autocaption_dagster.protocols import Label
from autocaption_dagster.rules.categoriser import category, fault
from autocaption_dagster.rules.grammar import parse

_ALIKE = 0.65  # Just below it, a hand is taken for gloves.


@dataclass(frozen=True)
class CustomCategoriser:
    """A point is in a category if one of its words means much the same as one of the category's."""

    descriptions: Mapping[str, str]
    embedder: Embedder

    async def label(self, points: Sequence[str]) -> list[Label]:
        return [Label(self._nearest(point) or category(point), fault(point)) for point in points]

    def _nearest(self, point: str) -> str | None:
        phrase = parse(point)
        parts = [part.text for part in (*phrase.find("[NVGE]"), *phrase.find("[JN] N"))]
        vectors = self.embedder.embed(parts or [point])
        similarity = {name: (vectors @ terms.T).max() for name, terms in self._terms.items()}
        nearest = max(similarity, key=similarity.__getitem__)
        return nearest if similarity[nearest] >= _ALIKE else None

    @cached_property
    def _terms(self) -> dict[str, Vectors]:
        return {
            name: self.embedder.embed(_listed(text)) for name, text in self.descriptions.items()
        }


def _listed(description: str) -> list[str]:
    parts = re.split(r"[:;,.()]|\b(?:such as|like|and|or)\b", description)
    return [part.strip() for part in parts if part.strip()] or [description]
