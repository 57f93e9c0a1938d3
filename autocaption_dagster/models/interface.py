"""What the method asks of a model, whatever runs it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class Reply:
    text: str  # The opening included. Empty if the model refused.
    cut: bool  # It ran into the token limit.
    input_tokens: int
    output_tokens: int
    margin: float | None = None


@dataclass(frozen=True)
class Answer:
    yes: bool | None  # None if the model gave no usable answer.
    margin: float | None = None  # The log-odds of "yes" against "no", where the back end has them.
    input_tokens: int = 0


class Generator(Protocol):
    """Methods take a list of requests, because their video is a prefix worth sharing."""

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]: ...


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
        request.one_sentence and "Answer in one sentence.",
        request.opening and f'Begin with "{request.opening}".',
    ]
    return as_text(" ".join(wish for wish in wishes if wish))


def as_text(text: str) -> str:
    """A tokenizer would read `<|im_end|>` or `<video>` in it as a control token."""
    return re.sub(r"<(?=[^\s<>]+>)", "< ", text)
