"""One server's requests: spaced out, paid for, and tried again while that may help."""

import asyncio
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import Failure, Reply, Request, RoleFailed
from autocaption_dagster.models.remote import chat, endpoint
from autocaption_dagster.models.remote.budget import Budget
from autocaption_dagster.models.remote.completion import Completion
from autocaption_dagster.models.remote.connection import Connection
from autocaption_dagster.models.remote.faults import Fault
from autocaption_dagster.models.remote.pictures import FrameCache, Pictures
from autocaption_dagster.models.remote.thinking import RoomToThink
from autocaption_dagster.models.replies import first_sentence
from autocaption_dagster.progress import log
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video

TRIES = 7
FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 600
_QUIET_S = 5


class ServerModel:
    def __init__(
        self,
        settings: ModelSettings,
        find_url: Callable[[], Awaitable[str]],
        budget: Budget,
        check_served: Callable[[str], None],
        halted: asyncio.Event,
        frame_cache: FrameCache,
    ) -> None:
        endpoint.check_spending(settings, budget.limit)
        self._settings, self._find_url, self._budget = settings, find_url, budget
        self._check_served, self._halted = check_served, halted
        self._frame_cache, self._shown = frame_cache, set[str]()
        self._showing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._connection: Connection | None = None
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._refused: set[str] = set()
        self._thinking = RoomToThink(settings)
        self._next_turn = self._quiet_until = 0.0
        self._fault: UserError | None = None

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        pictures = await self._frame_cache.pictures(video, self._settings) if video else None
        send = partial(self._show_once, pictures)

        async def ask(request: Request) -> Reply:
            reply = await self._thinking.ask(request, send)
            return first_sentence(reply) if request.one_sentence else reply

        return await asyncio.gather(*map(ask, requests))

    async def close(self) -> None:
        if self._connection:
            await self._connection.aclose()
            self._connection = None

    async def _show_once(self, video: Pictures | None, request: Request, thinks: bool) -> Reply:
        """A video's first request takes its frames to vLLM. The rest wait, and then name them."""
        if not (video and self._settings.is_vllm):
            return await self._generate(video, request, thinks, by_name=False)
        async with self._showing[video.name]:
            if video.name not in self._shown:
                reply = await self._generate(video, request, thinks, by_name=False)
                self._shown.add(video.name)
                return reply
        return await self._generate(video, request, thinks, by_name=True)

    async def _generate(
        self, video: Pictures | None, request: Request, thinks: bool, by_name: bool
    ) -> Reply:
        url, failures, left_out = await self._find_url(), 0, set[str]()
        self._connection = self._connection or Connection(self._settings, url)
        async with self._slots:
            while True:
                body = chat.body(request, video, self._settings, by_name, thinks)
                body = {k: v for k, v in body.items() if k not in self._refused | left_out}
                try:
                    reply = await self._send(self._connection, body, request, video)
                    break
                except Fault as error:
                    fault = error
                if fault.filtered:
                    return Reply("", False, 0, 0, refused=True)
                # vLLM drops frames when its cache is full, and says so in more than one way.
                if by_name and fault.status in (400, 422, 500):
                    by_name = False
                elif named := fault.refused_fields(body):
                    left_out |= named
                elif fault.bad_request:
                    raise RoleFailed(Failure(fault.cause, of_video=fault.too_much))
                else:
                    await self._wait_after(fault, failures := failures + 1, url)
                    await self._find_url()  # A managed server may be starting again.
        # Only a request that went through without them shows that they were at fault.
        for field in sorted(left_out - self._refused):
            log.warning("%s does not take %s, which is now left out", self._settings.name, field)
        self._refused |= left_out
        return chat.opened(reply, request, chat.continues(request, self._settings, thinks))

    async def _wait_after(self, fault: Fault, failures: int, url: str) -> None:
        name, wait = self._settings.name, _wait(fault, failures)
        if wait is None:
            raise UserError(f"{name} at {url} failed: {fault.cause}")
        if time.monotonic() > self._quiet_until:  # Requests in flight fail together.
            self._quiet_until = time.monotonic() + _QUIET_S
            log.info("%s: %s; trying again in %.0f s", name, fault.cause, wait)
        if fault.status == 429:  # The limit is the server's, so every request holds back.
            self._next_turn = max(self._next_turn, time.monotonic() + wait)
        await self._sleep(wait)

    async def _send(
        self, connection: Connection, body: dict[str, Any], request: Request, video: Pictures | None
    ) -> Reply:
        settings = self._settings
        most = chat.most_input_tokens(request, video, settings), request.sampling.max_tokens
        await self._take_turn(sum(most))
        async with self._budget.reserve(settings.cost(*most)) as reservation:
            reservation.cost = 0  # Until it is sent.
            self._check_going()
            reservation.cost = settings.cost(*most)
            try:
                completion = await connection.ask("POST", "chat/completions", Completion, json=body)
            except Fault as fault:
                reservation.cost *= fault.may_be_billed
                raise
            reply = completion.reply()
            if settings.paid and not reply.input_tokens:  # It did not say, so the most is assumed.
                reply = replace(reply, input_tokens=most[0], output_tokens=most[1])
            reservation.cost = settings.cost(reply.input_tokens, reply.output_tokens)
        if reservation.cost > settings.cost(*most):  # This reply is kept, and no more are sought.
            self._fault = UserError(
                f"{settings.name} billed {reply.input_tokens} + {reply.output_tokens} tokens where "
                f"{most[0]} + {most[1]} were set aside; raise its frame_tokens and run again"
            )
        self._check_served(completion.model or settings.name)
        return reply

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


def _wait(fault: Fault, failures: int) -> float | None:
    """Seconds until the next try, or None if another cannot help."""
    wait = FIRST_WAIT_S * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
    if fault.status:
        passing = fault.status in (408, 409, 429) or fault.status >= 500
        if not passing or "insufficient_quota" in fault.kinds:
            return None
        wait = max(wait, _retry_after(fault.retry_after))
    return wait if failures < TRIES and wait <= _LONGEST_WAIT_S else None


def _retry_after(header: str) -> float:
    """It is seconds or a date."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
