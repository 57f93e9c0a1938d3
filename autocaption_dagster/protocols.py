"""Each role as a small protocol. None stands for a reply that could not be used."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, get_args

Category = Literal["appearance", "action", "environment", "object", "camera"]
CATEGORIES: tuple[Category, ...] = get_args(Category)  # The paper's. Users may add their own.
Edit = Literal["refine", "reflect"]


def failure(role: str) -> str:
    """The reason under which `drops` counts a failure of this role."""
    return f"no usable reply from the {role}"


def is_failure(reason: str) -> bool:
    """Whether a drop's reason is a failure, which a retry may put right."""
    return reason.startswith((failure(""), "failed "))


class Label(NamedTuple):
    category: str | None
    fault: str | None  # Why the point is unfit for a benchmark.


class Planner(Protocol):
    async def attributes(self, thing: str) -> list[str] | None:
        """What to ask about a detail."""


class Extractor(Protocol):
    async def extract(self, texts: Sequence[str]) -> Sequence[list[str] | None]:
        """Each text's key points: single facts that stand alone."""

    async def facts(self, text: str) -> list[str] | None:
        """What a caption's precision is counted on."""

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


@dataclass(frozen=True)
class Prompt:
    branch: Literal["initial", Edit]
    text: str
    reasoning: str | None = None
    facts: tuple[str, ...] = ()  # Key points that it spells out.
    write_up: bool = False  # Its caption is an earlier one, which the refiner mended.


@dataclass(frozen=True)
class Assessment:
    score: float | None  # None when there is no whole caption, or the scorer failed.
    suggestion: str | None
    missing: list[str] = field(default_factory=list)
    untrue: list[str] = field(default_factory=list)
    too_long: bool = False


UNSCORED = Assessment(None, None)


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
        """Each dimension's assessment, from its caption."""


class Refiner(Protocol):
    async def refine(self, rounds: Sequence[Round]) -> Prompt | None:
        """The next prompt, when the score did not fall."""

    async def reflect(self, rounds: Sequence[Round]) -> Prompt | None:
        """The next prompt, when the last edit made the score fall."""

    async def write_up(
        self,
        facts: Sequence[str],
        words: int,
        sentences: int | None = None,
        opening: Sequence[str] = (),
    ) -> str | None:
        """One caption of these facts, the surest first, in at most so many words and sentences.

        It goes on from the sentences of `opening`.
        """
