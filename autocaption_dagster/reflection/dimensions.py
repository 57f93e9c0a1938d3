"""What a caption dimension asks for, and is judged by: one of the paper's, or a user's own."""

from collections.abc import Collection

from autocaption_dagster.errors import UserError
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.protocols import Prompt
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.domain import DIMENSIONS

DETAILED_PROMPT = "dimensions.detailed.prompt"  # A setting, if a user has redefined it.
ON_ONE_THING = {"main_object"}  # Their captions must not bring in other things.
TOLD_BY_POINTS = {"camera"}  # Of any other, key points alone make a thin caption.
_CATEGORIES = {
    "camera": ["camera"],
    "background": ["environment"],
    "main_object": ["appearance", "object", "action"],
}


def first_prompt(dimension: str, prompts: Prompts, settings: Settings) -> Prompt:
    if custom := settings.dimensions.get(dimension):
        return Prompt("initial", custom.prompt)
    if dimension not in DIMENSIONS:
        known = ", ".join(dict.fromkeys([*DIMENSIONS, *settings.dimensions]))
        raise UserError(f"there is no dimension {dimension!r}; choose from {known}")
    style = "brief" if settings.reflection.brief else "full"
    return Prompt("initial", prompts["dimensions"][style][dimension])


def principles_of(dimension: str, prompts: Prompts, settings: Settings) -> str:
    if custom := settings.dimensions.get(dimension):
        principles = custom.principles or [f"It does all that this asks: {custom.prompt}"]
        return "\n".join(f"- {principle}" for principle in principles)
    return str(prompts["scorer"]["principles"][dimension])


def categories_of(dimension: str, settings: Settings) -> Collection[str]:
    """Those of the key points that its caption should state."""
    return _own_categories(dimension, settings) or settings.category_names


def asks_about_the_camera(dimension: str, settings: Settings) -> bool:
    """Whether it names that category, and does not just take them all."""
    return "camera" in (_own_categories(dimension, settings) or ())


def _own_categories(dimension: str, settings: Settings) -> Collection[str] | None:
    custom = settings.dimensions.get(dimension)
    return custom.categories if custom else _CATEGORIES.get(dimension)
