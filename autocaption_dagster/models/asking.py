"""Asking until the reply is usable. A reply that never is comes back as None, and never as a no."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.interface import Generator, Reply, Request
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video

ATTEMPTS = 3
ITEMS_A_REQUEST = 12
_RETRY_TEMPERATURE = 0.7  # At 0, a second attempt would repeat the first.
Value = TypeVar("Value")
Form = TypeVar("Form", bound="Typed")


class Typed(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)


async def until_usable(
    model: Generator,
    video: Video | None,
    requests: Sequence[Request],
    read: Callable[[Reply], Value | None],
) -> list[Value | None]:
    values: list[Value | None] = [None] * len(requests)
    for attempt in range(ATTEMPTS):
        waiting = [place for place, value in enumerate(values) if value is None]
        replies = await model.generate(video, [_again(requests[i], attempt) for i in waiting])
        for place, reply in zip(waiting, replies, strict=True):
            values[place] = read(reply) if reply.text.strip() and not loops(reply.text) else None
    return values


async def ask_text(
    model: Generator, video: Video, requests: Sequence[Request]
) -> list[Reply | None]:
    """A cut text is not retried: the limit is a setting, and what it holds may still serve."""
    return await until_usable(model, video, requests, lambda reply: reply)


async def ask_typed(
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

    schema = _schema(form)
    requests = [Request(p, greedy(max_tokens), seed_from(seed, p), schema=schema) for p in prompts]
    return await until_usable(model, video, requests, read)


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
        form, limit = _by_id(len(group), kind), tokens_each * (len(group) + 1)
        [reply] = await ask_typed(model, video, [prompt(numbered)], form, seed, limit)
        return [getattr(reply, number, None) for number in numbered]

    groups = [items[i : i + ITEMS_A_REQUEST] for i in range(0, len(items), ITEMS_A_REQUEST)]
    return [value for values in await asyncio.gather(*map(ask, groups)) for value in values]


def greedy(max_tokens: int) -> Sampling:
    return Sampling(temperature=0.0, repetition_penalty=1.0, max_tokens=max_tokens)


def loops(text: str) -> bool:
    """Whether it is mostly one phrase over and over."""
    words = re.findall(r"\w+", text)
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return len(runs) >= 24 and len(set(runs)) < 0.3 * len(runs)


@lru_cache
def _by_id(count: int, kind: Any) -> type[Typed]:
    fields: dict[str, Any] = {str(number): (kind, ...) for number in range(1, count + 1)}
    return create_model("ById", __base__=Typed, **fields)


@lru_cache
def _schema(form: type[Typed]) -> dict[str, Any]:
    return form.model_json_schema()


def _again(request: Request, attempt: int) -> Request:
    if not attempt:
        return request
    warmer = {"temperature": max(request.sampling.temperature, _RETRY_TEMPERATURE)}
    sampling = request.sampling.model_copy(update=warmer)
    return replace(request, sampling=sampling, seed=seed_from(request.seed, attempt))
