"""One server's requests: spaced out, paid for, and tried again while that may help."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import Reply, Request
from autocaption_dagster.models.remote import chat, connection, endpoint
from autocaption_dagster.models.remote.budget import Budget
from autocaption_dagster.models.remote.pictures import Album, Pictures
from autocaption_dagster.progress import log
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video

TRIES = 7
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 600
_QUIET_S = 5
# A server may refuse these, and still do the work without them.
_DISPENSABLE = ("logprobs", "seed", "top_k", "repetition_penalty", "temperature", "top_p")


class ServerModel:
    def __init__(
        self,
        settings: ModelSettings,
        find_url: Callable[[], Awaitable[str]],
        budget: Budget,
        check_served: Callable[[str], None],
        halted: asyncio.Event,
        album: Album,
    ) -> None:
        endpoint.check_spending(settings, budget.limit)
        self._settings, self._find_url, self._budget = settings, find_url, budget
        self._check_served, self._halted = check_served, halted
        self._album, self._shown = album, set[str]()
        self._showing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._client: openai.AsyncOpenAI | None = None
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._refused: set[str] = set()
        self._next_turn = self._quiet_until = 0.0
        self._fault: UserError | None = None

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        pictures = await self._album.pictures(video, self._settings) if video else None
        return await asyncio.gather(*(self._show_once(pictures, request) for request in requests))

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            self._client = None

    async def _show_once(self, video: Pictures | None, request: Request) -> Reply:
        """A video's first request takes its frames to vLLM. The rest wait, and then name them."""
        if not (video and chat.is_vllm(self._settings)):
            return await self._generate(video, request, by_name=False)
        async with self._showing[video.name]:
            if video.name not in self._shown:
                reply = await self._generate(video, request, by_name=False)
                self._shown.add(video.name)
                return reply
        return await self._generate(video, request, by_name=True)

    async def _generate(self, video: Pictures | None, request: Request, by_name: bool) -> Reply:
        url, failures = await self._find_url(), 0
        self._client = self._client or connection.connect(self._settings, url)
        async with self._slots:
            while True:
                body = chat.body(request, video, self._settings, by_name)
                body = {k: v for k, v in body.items() if k not in self._refused}
                try:
                    return await self._send(self._client, body, request, video)
                except openai.APIError as error:
                    if "content_filter" in str(error.code) or "content_policy" in str(error.code):
                        return Reply("", False, 0, 0)
                    if self._drop_refused(error, body):
                        continue
                    if by_name and _may_have_forgotten(error):
                        by_name = False
                        continue
                    failures += 1
                    cause, wait = connection.describe(error, self._settings), _wait(error, failures)
                    limited = isinstance(error, openai.RateLimitError)
                # Out here the error, which may quote the key, is no longer the context.
                if wait is None:
                    raise UserError(f"{self._settings.name} at {url} failed: {cause}")
                if time.monotonic() > self._quiet_until:  # Requests in flight fail together.
                    self._quiet_until = time.monotonic() + _QUIET_S
                    log.info("%s: %s; trying again in %.0f s", self._settings.name, cause, wait)
                if limited:  # The limit is the server's, so every request holds back.
                    self._next_turn = max(self._next_turn, time.monotonic() + wait)
                await self._sleep(wait)

    async def _send(
        self,
        client: openai.AsyncOpenAI,
        body: dict[str, Any],
        request: Request,
        video: Pictures | None,
    ) -> Reply:
        settings = self._settings
        most = chat.most_input_tokens(request, video, settings), request.sampling.max_tokens
        await self._take_turn(sum(most))
        async with self._budget.reserve(settings.cost(*most)) as reservation:
            try:
                self._check_going()
                completion = await client.post(
                    "/chat/completions", body=body, cast_to=ChatCompletion
                )
            except (openai.APIError, UserError) as error:
                # A request that timed out or broke off may have been served, and billed.
                if not _may_be_billed(error):
                    reservation.cost = 0
                raise
            if not isinstance(completion, ChatCompletion) or completion.choices is None:
                raise UserError(f"{client.base_url} does not answer as an OpenAI-compatible server")
            reply = chat.reply(completion)
            if completion.usage:
                reservation.cost = settings.cost(reply.input_tokens, reply.output_tokens)
        if reservation.cost > settings.cost(*most):  # This reply is kept, and no more are sought.
            self._fault = UserError(
                f"{settings.name} billed {reply.input_tokens} + {reply.output_tokens} tokens where "
                f"{most[0]} + {most[1]} were set aside; raise its frame_tokens and run again"
            )
        self._check_served(completion.model or settings.name)
        return reply

    def _drop_refused(self, error: openai.APIError, body: dict[str, Any]) -> bool:
        if not isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError):
            return False
        named = {field for field in _DISPENSABLE if field in body and field in str(error).lower()}
        for field in named - self._refused:
            log.warning("%s does not take %s, which is now left out", self._settings.name, field)
        self._refused |= named | ({"top_logprobs"} if "logprobs" in named else set())
        return bool(named)

    async def _take_turn(self, tokens: int) -> None:
        limits = (1, self._settings.requests_per_minute), (tokens, self._settings.tokens_per_minute)
        turn = max(self._next_turn, time.monotonic())
        self._next_turn = turn + max(
            (60 * use / limit for use, limit in limits if limit), default=0
        )
        await self._sleep(turn - time.monotonic())

    async def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halted.wait(), seconds)
        self._check_going()

    def _check_going(self) -> None:
        if self._fault or self._halted.is_set():
            raise self._fault or UserError("the run was stopped")


def _may_have_forgotten(error: openai.APIError) -> bool:
    """vLLM drops frames when its cache is full, and its versions differ in how they say so."""
    return isinstance(error, openai.APIStatusError) and error.status_code in (400, 422, 500)


def _may_be_billed(error: Exception) -> bool:
    unsent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
    return isinstance(error, openai.APIConnectionError) and not unsent


def _wait(error: openai.APIError, failures: int) -> float | None:
    """Seconds until the next try, or None if another cannot help."""
    wait = FIRST_WAIT_S * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
    if isinstance(error, openai.APIStatusError):
        passing = error.status_code in (408, 409, 429) or error.status_code >= 500
        if not passing or "insufficient_quota" in (error.code, error.type):
            return None
        wait = max(wait, _retry_after(error.response.headers.get("retry-after", "")))
    return wait if failures < TRIES and wait <= _LONGEST_WAIT_S else None


def _retry_after(header: str) -> float:
    """It is seconds or a date."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
