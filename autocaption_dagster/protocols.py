"""The language roles, each a small protocol. None stands for a reply that could not be used."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

Category = Literal["appearance", "action", "environment", "object", "camera"]


def failure(role: str) -> str:
    """The reason under which `drops` counts it."""
    return f"no usable reply from the {role}"


def is_failure(reason: str) -> bool:
    """Whether a drop's reason is a failure, which a retry may put right."""
    return reason.startswith((failure(""), "failed "))


class Label(NamedTuple):
    category: Category | None
    fault: str | None  # Why the point is unfit for a benchmark.


class Planner(Protocol):
    async def attributes(self, thing: str) -> list[str] | None:
        """What to ask about a detail."""


class Extractor(Protocol):
    async def extract(self, texts: Sequence[str]) -> Sequence[list[str] | None]:
        """Each text's key points: single facts that stand alone."""

    async def events(self, text: str, most: int) -> list[str] | None:
        """What happens in it, in at most so many statements."""


class Questioner(Protocol):
    async def questions(self, points: Sequence[str]) -> Sequence[list[str] | None]:
        """For each point, yes/no questions whose answers are all yes if it is true."""


class Categoriser(Protocol):
    async def label(self, points: Sequence[str]) -> Sequence[Label | None]: ...


class Judge(Protocol):
    async def entailed(
        self, premises: Sequence[str], statements: Sequence[str]
    ) -> Sequence[bool | None]:
        """For each statement, whether it follows from the premises."""
