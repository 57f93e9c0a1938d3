"""The planner, extractor, questioner, categoriser and judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from textwrap import wrap
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from autocaption_dagster.models.asking import Typed, ask_by_id, ask_typed
from autocaption_dagster.models.interface import Generator
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.protocols import CATEGORIES, Label
from autocaption_dagster.rules.grammar import sentences

_PASSAGE_CHARACTERS = 3968  # Its key points then fit a reply of 4,096 tokens.
_FAULTS = {"subjective": "subjective", "vague": "too vague"}
_Questions = Annotated[list[str], Field(min_length=1, max_length=3)]


class _Attributes(Typed):
    attributes: list[str] = Field(min_length=1, max_length=6)


class _KeyPoints(Typed):
    key_points: list[str]


class _Judged(Typed):
    statement: str  # Having just written it, a model labels this one and not its neighbour.
    label: Literal["entailed", "neutral", "contradicted"]


@dataclass(frozen=True)
class LanguageRole:
    model: Generator
    prompts: Prompts
    seed: int


class ModelPlanner(LanguageRole):
    async def attributes(self, thing: str) -> list[str] | None:
        prompt = self.prompts.render("planner", "attributes", thing=thing)
        [reply] = await ask_typed(self.model, None, [prompt], _Attributes, self.seed, 96)
        return reply.attributes if reply else None


class ModelExtractor(LanguageRole):
    async def extract(self, texts: Sequence[str]) -> list[list[str] | None]:
        passages = {text: _passages(text) for text in texts}
        distinct = list(dict.fromkeys(chain(*passages.values())))
        prompts = [self.prompts.render("extractor", "extract", text=text) for text in distinct]
        # Each point repeats its subject, so the points take a few times the text's tokens.
        limit = 128 + max(map(len, distinct), default=0)
        replies = await ask_typed(self.model, None, prompts, _KeyPoints, self.seed, limit)
        found = {p: reply.key_points for p, reply in zip(distinct, replies, strict=True) if reply}

        def points(parts: list[str]) -> list[str] | None:
            if any(passage not in found for passage in parts):
                return None
            return list(dict.fromkeys(point for passage in parts for point in found[passage]))

        return [points(passages[text]) for text in texts]

    async def facts(self, text: str) -> list[str] | None:
        [points] = await self.extract([text])
        return points

    async def events(self, text: str, most: int) -> list[str] | None:
        prompt = self.prompts.render("examiner", "events", text=text, most=most)
        form = create_model("Events", __base__=Typed, events=(list[str], Field(max_length=most)))
        [reply] = await ask_typed(self.model, None, [prompt], form, self.seed, 48 * most)
        return list(dict.fromkeys(reply.model_dump()["events"])) if reply else None


class ModelQuestioner(LanguageRole):
    async def questions(self, points: Sequence[str]) -> list[list[str] | None]:
        def prompt(items: dict[str, str]) -> str:
            return self.prompts.render("questioner", "ask", points=items)

        return await ask_by_id(self.model, None, prompt, points, _Questions, self.seed, 80)


@dataclass(frozen=True)
class ModelCategoriser(LanguageRole):
    custom: Mapping[str, str] = field(default_factory=dict)  # A user's categories, described.

    async def label(self, points: Sequence[str]) -> list[Label | None]:
        def prompt(items: dict[str, str]) -> str:
            asked = self.prompts.render("categoriser", "label", points=items)
            more = self.prompts.render("categories", "label", categories=self.custom)
            return f"{more}\n\n{asked}" if self.custom else asked

        kind: Any = Literal[*CATEGORIES, *self.custom, *_FAULTS]
        words = await ask_by_id(self.model, None, prompt, points, kind, self.seed, 16)
        return [w and (Label(None, _FAULTS[w]) if w in _FAULTS else Label(w, None)) for w in words]


class ModelJudge(LanguageRole):
    async def entailed(
        self, premises: Sequence[str], statements: Sequence[str]
    ) -> list[bool | None]:
        def prompt(items: dict[str, str]) -> str:
            return self.prompts.render(
                "judge", "entails", text=" ".join(premises), statements=items
            )

        if not premises:
            return [False] * len(statements)
        found = await ask_by_id(self.model, None, prompt, statements, _Judged, self.seed, 96)
        return [judged and judged.label == "entailed" for judged in found]


def _passages(text: str) -> list[str]:
    """A long text, in runs of whole sentences."""
    if len(text) <= _PASSAGE_CHARACTERS:
        return [text] if text else []
    passages: list[str] = []
    for part in (part for each in sentences(text) for part in wrap(each, _PASSAGE_CHARACTERS)):
        if passages and len(passages[-1]) + len(part) < _PASSAGE_CHARACTERS:
            passages[-1] += f" {part}"
        else:
            passages.append(part)
    return passages
