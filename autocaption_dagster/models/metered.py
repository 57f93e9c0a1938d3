"""The reply cache and the ledger, wrapped once around whatever plays a role."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from autocaption_dagster.hashing import digest, seed_from
from autocaption_dagster.models.cache import ReplyCache
from autocaption_dagster.models.interface import (
    Answer,
    Embedder,
    Entailment,
    Reply,
    Request,
    Vectors,
)
from autocaption_dagster.models.replies import failure_of, without_thoughts
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video

Stored = dict[str, Any]
type Send[Item] = Callable[[list[Item]], Awaitable[list[Stored]]]
type Usable[Item] = Callable[[Item, Stored], bool]
_RETRY_TEMPERATURE = 0.7  # At 0, a second attempt would repeat the first.


@dataclass
class Account:
    """One role's spending on one model."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0  # With at least one call outstanding.

    def __post_init__(self) -> None:
        self._outstanding, self._since = 0, 0.0

    @contextmanager
    def charge(self, calls: int) -> Iterator[None]:
        self._clock(+1)
        try:
            yield
        finally:
            self._clock(-1)
        self.calls += calls

    def _clock(self, change: int) -> None:
        now = time.perf_counter()
        self.seconds += now - self._since if self._outstanding else 0
        self._outstanding, self._since = self._outstanding + change, now


@dataclass(frozen=True)
class Meter:
    identity: str
    settings: ModelSettings
    cache: ReplyCache
    account: Callable[[], Account]

    async def recall[Item](
        self,
        context: object,
        items: Sequence[Item],
        send: Send[Item],
        usable: Usable[Item] = lambda *_: True,
        *,
        video: Video | None = None,
    ) -> list[Stored]:
        """The stored reply to each item. Those with none are sent, unless they are on their way.

        Only a `usable` reply is stored, or replayed.
        """
        owner = video.id if video else None
        keys = [digest(self.identity, context, self._plain(item)) for item in items]
        asked, flights = dict(zip(keys, items, strict=True)), self.cache.in_flight
        replies = {k: reply for k, reply in self.cache.get(keys).items() if usable(asked[k], reply)}
        missing = {k: item for k, item in asked.items() if k not in replies and k not in flights}
        # A server's replies are stored one by one, so that a failure loses none that was paid for.
        groups = [missing] if self.settings.in_process else [{k: i} for k, i in missing.items()]
        for group in filter(None, groups):
            flight = asyncio.create_task(self._send(group, send, usable, owner))
            flight.add_done_callback(lambda done: done.cancelled() or done.exception())
            flights |= dict.fromkeys(group, flight)
        self.account().cached += len(items) - len(missing)
        for flight in dict.fromkeys(flights[key] for key in keys if key not in replies):
            replies |= await asyncio.shield(flight)
        self.cache.claim(asked.keys() - missing.keys(), owner)
        return [replies[key] for key in keys]

    async def _send[Item](
        self, group: dict[str, Item], send: Send[Item], usable: Usable[Item], owner: str | None
    ) -> dict[str, Stored]:
        account = self.account()
        try:
            with account.charge(len(group)):
                fresh = dict(zip(group, await send(list(group.values())), strict=True))
            kept = {key: reply for key, reply in fresh.items() if usable(group[key], reply)}
            self.cache.put(kept, owner)
        finally:
            for key in group:
                del self.cache.in_flight[key]
        read, written = (
            sum(reply.get(side, 0) for reply in fresh.values())
            for side in ("input_tokens", "output_tokens")
        )
        account.input_tokens += read
        account.output_tokens += written
        account.cost += self.settings.cost(read, written)
        return fresh

    def _plain(self, item: object) -> object:
        """Unset fields are left out, so that a new field of `Request` keeps the stored replies."""
        if not isinstance(item, Request):
            return item
        fields = vars(item) | {"sampling": item.sampling.model_dump(), "accepts": 0, "attempt": 0}
        # Back ends differ in how they take an opening, and servers in what a string may hold.
        free_text = self.settings.is_vllm and "minLength" in str(item.schema)
        if not self.settings.in_process and (item.opening or free_text):
            fields["on"] = "vllm" if self.settings.is_vllm else "server"
        return {name: value for name, value in fields.items() if value}


@dataclass(frozen=True)
class MeteredModel:
    load: Callable[[], Any]
    meter: Meter

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        async def send(missing: list[Request]) -> list[Stored]:
            replies = await self.load().generate(video, [*map(_varied, missing)])
            return [vars(reply) for reply in replies]

        def usable(request: Request, stored: Stored) -> bool:
            return failure_of(_reply(stored), request) is None

        context = ["generate", video and video.cache_key]
        return [*map(_reply, await self.meter.recall(context, requests, send, usable, video=video))]

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        async def send(missing: list[str]) -> list[Stored]:
            return [vars(answer) for answer in await self.load().answer(video, missing)]

        context = ["answer", video.cache_key]
        answers = await self.meter.recall(context, questions, send, video=video)
        return [Answer(**stored) for stored in answers]


@dataclass(frozen=True)
class MeteredEntailment:
    load: Callable[[], Entailment]
    meter: Meter

    async def entails(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        async def send(missing: list[tuple[str, str]]) -> list[Stored]:
            return [{"entailed": entailed} for entailed in await self.load().entails(missing)]

        return [reply["entailed"] for reply in await self.meter.recall("entails", pairs, send)]


@dataclass(frozen=True)
class MeteredEmbedder:
    """Not in the reply cache: a vector costs more to store than to make again."""

    load: Callable[[], Embedder]
    account: Callable[[], Account]

    def embed(self, texts: Sequence[str]) -> Vectors:
        with self.account().charge(len(texts)):
            return self.load().embed(texts)


def _reply(stored: Stored) -> Reply:
    return without_thoughts(Reply(**stored))


def _varied(request: Request) -> Request:
    """A later attempt is sampled anew, and its reply is stored as the first one's would be."""
    if not request.attempt:
        return request
    warmer = {"temperature": max(request.sampling.temperature, _RETRY_TEMPERATURE)}
    sampling = request.sampling.model_copy(update=warmer)
    return replace(request, sampling=sampling, seed=seed_from(request.seed, request.attempt))
