"""What the method asks of a model, whatever runs it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.protocols import failure
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video

Vectors = NDArray[np.float64]


@dataclass(frozen=True)
class Request:
    prompt: str
    sampling: Sampling
    seed: int
    opening: str = ""  # Words that the reply should start with.
    one_sentence: bool = False
    schema: dict[str, Any] | None = None  # The JSON schema of a typed reply.
    yes_or_no: bool = False  # Asks for the margin of the reply's first token.
    # Neither of these is part of what is asked, so neither is in the reply cache's key.
    accepts: Callable[[Reply], object] = field(default=bool, compare=False)
    attempt: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Reply:
    text: str  # The opening included.
    cut: bool  # It ran into the token limit.
    input_tokens: int
    output_tokens: int
    margin: float | None = None
    thought: bool = False  # The model spent tokens on thoughts, which are not in the text.
    refused: bool = False  # The server says that the model or a filter did.


class Failure(NamedTuple):
    cause: str
    of_video: bool = False  # A sound model may fail so on one video, and not on the next.


class RoleFailed(BadVideo, UserError):
    """A model gives nothing usable for one video. Where no video is in hand, it stops the run."""

    def __init__(self, failure: Failure, role: str | None = None) -> None:
        super().__init__(failure, role)
        self.failure, self.role = failure, role

    def __str__(self) -> str:
        cause = self.failure.cause
        return f"{failure(self.role)}: {cause}" if self.role else cause


@dataclass(frozen=True)
class Answer:
    yes: bool | None  # None if the model gave no usable answer.
    margin: float | None = None  # The log-odds of "yes" against "no", where the back end has them.
    input_tokens: int = 0


class Generator(Protocol):
    """Methods take a list of requests, because their video is a prefix worth sharing."""

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]: ...


CustomModel = Callable[[ModelSettings], Generator]  # Starts one whose backend is `custom`.


class Model(Generator, Protocol):
    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]: ...


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector a text."""


class Entailment(Protocol):
    async def entails(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """For each (premise, statement), whether the statement follows from the premise."""


def as_instructions(request: Request) -> str:
    """The prompt for a back end that can neither start nor stop a reply itself."""
    wishes = [
        request.prompt,
        request.one_sentence and "Answer in one whole sentence.",
        request.opening and f'Begin with "{request.opening}".',
    ]
    return as_text(" ".join(wish for wish in wishes if wish))


def as_text(text: str) -> str:
    """A tokenizer would read `<|im_end|>` or `<video>` in it as a control token."""
    return re.sub(r"<(?=[^\s<>]+>)", "< ", text)
