"""The refiner and the reflector."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from autocaption_dagster.language.key_points import LanguageRole
from autocaption_dagster.models.asking import Typed, ask_typed
from autocaption_dagster.models.replies import is_refusal
from autocaption_dagster.protocols import Edit, Prompt, Round


def _no_refusal(text: str) -> str:
    """A model that is held to a schema can refuse only inside it."""
    if is_refusal(text):
        raise ValueError("the model refused")
    return text


_Text = Annotated[str, AfterValidator(_no_refusal)]


class _NewPrompt(Typed):
    reasoning: str
    prompt: _Text


class _Caption(Typed):
    caption: _Text


class ModelRefiner(LanguageRole):
    async def refine(self, rounds: Sequence[Round]) -> Prompt | None:
        return await self._edit("refine", last=_shown(rounds[-1]))

    async def reflect(self, rounds: Sequence[Round]) -> Prompt | None:
        before, last = rounds[-2:]
        shown = {"before": _shown(before), "last": _shown(last)}
        return await self._edit("reflect", reasoning=last.prompt.reasoning, **shown)

    async def write_up(
        self,
        facts: Sequence[str],
        words: int,
        sentences: int | None = None,
        opening: Sequence[str] = (),
    ) -> str | None:
        limits = {"words": words, "sentences": sentences}
        prompt = self.prompts.render("writer", "write_up", facts=[*opening, *facts], **limits)
        [reply] = await ask_typed(self.model, None, [prompt], _Caption, self.seed, 3 * words + 32)
        return reply.caption if reply else None

    async def _edit(self, branch: Edit, **values: object) -> Prompt | None:
        prompt = self.prompts.render("refiner", branch, **values)
        [reply] = await ask_typed(self.model, None, [prompt], _NewPrompt, self.seed, 512)
        return Prompt(branch, reply.prompt, reply.reasoning) if reply else None


def _shown(round_: Round) -> dict[str, object]:
    return {
        "prompt": round_.prompt.text,
        "caption": round_.caption,
        "score": round_.assessment.score,
        "suggestion": round_.assessment.suggestion,
    }
