"""A user's own caption dimensions and key point categories, beside the papers' five of each."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import Field, StringConstraints

from autocaption_dagster.protocols import CATEGORIES
from autocaption_dagster.settings.section import Section

DIMENSIONS = ("camera", "short", "background", "main_object", "detailed")
_TAKEN = (*CATEGORIES, "overall", "subjective", "vague")  # Scores and the categoriser use these.

IDENTIFIER = r"^[a-z][a-z0-9_]{0,39}$"
Identifier = Annotated[str, Field(pattern=IDENTIFIER)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class DimensionSettings(Section):
    prompt: Text
    """What the captioner is asked, and what an adapter is trained on."""
    principles: list[Text] = Field(default=[])
    """What the `self` scorer grades by. Unset, that the caption does what the prompt asks."""
    categories: list[str] = Field(default=[])
    """The key points that the `grounded` scorer expects in the caption. Unset, all."""


class CategorySettings(Section):
    description: Text
    """What its key points are about, with examples: "safety equipment: helmets, vests"."""


def check_names(
    dimensions: Mapping[str, DimensionSettings], categories: Iterable[str], chosen: Iterable[str]
) -> None:
    """`categories` are the user's own, and `chosen` the dimensions that other settings name."""
    if taken := [name for name in categories if name in _TAKEN]:
        raise ValueError(f"categories.{taken[0]} is built in; choose another name")
    for name, dimension in dimensions.items():
        _require(dimension.categories, [*CATEGORIES, *categories], f"dimensions.{name}: category")
    _require(chosen, [*DIMENSIONS, *dimensions], "dimension")


def _require(names: Iterable[str], known: list[str], kind: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{kind} {unknown[0]!r} is not defined; choose from {', '.join(known)}")
