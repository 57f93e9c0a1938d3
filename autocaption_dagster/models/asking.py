"""Asking for text or a typed reply. One that cannot be used is None, and never a no."""

import asyncio
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.interface import Generator, Reply, Request
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video

ITEMS_A_REQUEST = 12
_LONG_ITEM = 200  # Characters.
_GREEDY = Sampling(temperature=0.0, repetition_penalty=1.0)


class Typed(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)


async def ask_text(
    model: Generator, video: Video, requests: Sequence[Request]
) -> list[Reply | None]:
    """A cut text is not retried: the limit is a setting, and what it holds may still serve."""
    return [reply if reply.text else None for reply in await model.generate(video, requests)]


async def ask_typed[Form: "Typed"](
    model: Generator,
    video: Video | None,
    prompts: Sequence[str],
    form: type[Form],
    seed: int,
    max_tokens: int,
) -> list[Form | None]:
    def read(reply: Reply) -> Form | None:
        # A back end that does not hold the model to the schema lets it add a fence or a preamble.
        inner = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
        try:
            return None if reply.cut else form.model_validate_json(inner)
        except ValidationError:
            return None

    sampling, schema = greedy(max_tokens), _schema(form)
    requests = [
        Request(prompt, sampling, seed_from(seed, prompt), schema=schema, accepts=read)
        for prompt in prompts
    ]
    return [read(reply) for reply in await model.generate(video, requests)]


async def ask_by_id(
    model: Generator,
    video: Video | None,
    prompt: Callable[[dict[str, str]], str],
    items: Sequence[str],
    kind: Any,
    seed: int,
    tokens_each: int,
) -> list[Any]:
    """A value of type `kind` for each item. The reply is an object keyed by the items' ids."""

    async def ask(group: Sequence[str]) -> list[Any]:
        numbered = {str(number): item for number, item in enumerate(group, 1)}
        # A reply may repeat its item, and a long one would not fit the usual allowance.
        long = sum(len(item) // 2 for item in group if len(item) > _LONG_ITEM)
        form, limit = _by_id(len(group), kind), tokens_each * (len(group) + 1) + long
        [reply] = await ask_typed(model, video, [prompt(numbered)], form, seed, limit)
        return [getattr(reply, number, None) for number in numbered]

    groups = [items[i : i + ITEMS_A_REQUEST] for i in range(0, len(items), ITEMS_A_REQUEST)]
    return [value for values in await asyncio.gather(*map(ask, groups)) for value in values]


def greedy(max_tokens: int) -> Sampling:
    """The range of the setting does not bind a limit that is worked out from a text's length."""
    return _GREEDY.model_copy(update={"max_tokens": max_tokens})


@lru_cache
def _by_id(count: int, kind: Any) -> type[Typed]:
    fields: dict[str, Any] = {str(number): (kind, ...) for number in range(1, count + 1)}
    return create_model("ById", __base__=Typed, **fields)


@lru_cache
def _schema(form: type[Typed]) -> dict[str, Any]:
    return form.model_json_schema()
