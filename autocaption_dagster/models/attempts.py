"""A role's requests, tried again until their replies can be used, and counted where they cannot."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace

from autocaption_dagster.models.interface import (
    Answer,
    Failure,
    Model,
    Reply,
    Request,
    RoleFailed,
)
from autocaption_dagster.models.replies import failure_of
from autocaption_dagster.video.video import Video

ATTEMPTS = 3
_ENOUGH_FAILURES = 8  # To give up on a video, if they are most of a role's requests.
_NO_REPLY = Reply("", False, 0, 0)


class Tally:
    """How the requests for one video have fared, by role."""

    def __init__(self) -> None:
        self._usable: Counter[str] = Counter()
        self._failures: dict[str, list[Failure]] = defaultdict(list)

    def add(self, role: str, failures: Sequence[Failure | None]) -> None:
        self._usable[role] += failures.count(None)
        self._failures[role] += filter(None, failures)
        if failed := self.mostly_failed(at_least=_ENOUGH_FAILURES):
            raise failed

    def mostly_failed(self, at_least: int = 1) -> RoleFailed | None:
        for role, failures in self._failures.items():
            if len(failures) >= at_least and len(failures) > self._usable[role]:
                return RoleFailed(Counter(failures).most_common(1)[0][0], role)
        return None


TALLY: ContextVar[Tally] = ContextVar("tally")  # Of the video that this task is working on.


@dataclass(frozen=True)
class Attempts:
    """A request that never gets a usable reply comes back with no text."""

    model: Model
    role: str  # With its model's name, for messages.

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        replies = [_NO_REPLY] * len(requests)
        failures: list[Failure | None] = [None] * len(requests)
        waiting = list(range(len(requests)))
        for attempt in range(ATTEMPTS):
            asked = [replace(requests[place], attempt=attempt) for place in waiting]
            try:
                fresh = await self.model.generate(video, asked)
            except RoleFailed as rejection:
                if video:  # Its frames are in every request, so the rest would go the same way.
                    rejection.role = self.role
                    raise
                for place in waiting:
                    failures[place] = rejection.failure
                break
            for place, reply in zip(waiting, fresh, strict=True):
                failures[place] = failure_of(reply, requests[place])
                replies[place] = _NO_REPLY if failures[place] else reply
            if not (waiting := [place for place in waiting if failures[place]]):
                break
        if tally := TALLY.get(None):
            tally.add(self.role, failures)
        return replies

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        try:
            return await self.model.answer(video, questions)
        except RoleFailed as rejection:
            rejection.role = self.role
            raise
