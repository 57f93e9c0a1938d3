"""The planner, extractor, questioner, categoriser and judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from autocaption_dagster.models.asking import Typed, ask_by_id, ask_typed
from autocaption_dagster.models.interface import Generator
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.protocols import Category, Label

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
        prompts = {t: self.prompts.render("extractor", "extract", text=t) for t in texts if t}
        # Each point repeats its subject, so the points take a few times the text's tokens.
        limit = 128 + max(map(len, texts), default=0)
        replies = await ask_typed(
            self.model, None, list(prompts.values()), _KeyPoints, self.seed, limit
        )
        points = [list(dict.fromkeys(reply.key_points)) if reply else None for reply in replies]
        found = dict(zip(prompts, points, strict=True))
        return [found.get(text, []) for text in texts]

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


class ModelCategoriser(LanguageRole):
    async def label(self, points: Sequence[str]) -> list[Label | None]:
        def prompt(items: dict[str, str]) -> str:
            return self.prompts.render("categoriser", "label", points=items)

        kind: Any = Literal[Category, "subjective", "vague"]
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
