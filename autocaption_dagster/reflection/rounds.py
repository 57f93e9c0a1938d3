"""What a trajectory is made of, and the roles that only reflection needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

Edit = Literal["refine", "reflect"]


@dataclass(frozen=True)
class Prompt:
    branch: Literal["initial", Edit]
    text: str
    reasoning: str | None = None
    facts: tuple[str, ...] = ()  # Key points that it spells out.
    write_up: bool = False  # Its caption is those points, written up by the refiner.


@dataclass(frozen=True)
class Assessment:
    score: float | None  # None when there is no whole caption, or the scorer failed.
    suggestion: str | None
    missing: list[str] = field(default_factory=list)
    untrue: list[str] = field(default_factory=list)
    too_long: bool = False
    stated: list[str] = field(default_factory=list)  # The points that are not missing.


@dataclass
class Round:
    prompt: Prompt
    caption: str | None
    cut: bool
    assessment: Assessment
    failed: str | None = None  # The role whose replies could not be used. It ends the trajectory.

    @property
    def rank(self) -> float:
        """A cut caption is worse than any whole one."""
        return -1 if self.assessment.score is None else self.assessment.score


class Scorer(Protocol):
    async def score(self, captions: dict[str, str]) -> dict[str, Assessment | None]:
        """Takes and gives one for each dimension."""


class Refiner(Protocol):
    async def refine(self, rounds: Sequence[Round]) -> Prompt | None:
        """The next prompt, when the score did not fall."""

    async def reflect(self, rounds: Sequence[Round]) -> Prompt | None:
        """The next prompt, when the last edit made the score fall."""

    async def write_up(self, facts: Sequence[str], words: int) -> str | None:
        """One caption that states these facts, or the first of them that fit in `words`."""
