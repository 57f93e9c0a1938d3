"""Yes/no answers from a model that can only generate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.asking import ask_by_id, greedy
from autocaption_dagster.models.interface import Answer, Generator, Reply, Request
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.video.video import Video


@dataclass(frozen=True)
class Answering:
    model: Generator
    together: bool  # In one request, where a host bills for the frames each time.
    prompts: Prompts
    seed: int

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        return await self.model.generate(video, requests)

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        if self.together:
            words = await ask_by_id(
                self.model,
                video,
                lambda items: self.prompts.render("verifier", "together", questions=items),
                questions,
                Literal["yes", "no"],
                self.seed,
                tokens_each=16,
            )
            return [Answer(word and word == "yes") for word in words]
        requests = [
            Request(
                question, greedy(2), seed_from(self.seed, question), yes_or_no=True, accepts=_read
            )
            for question in questions
        ]
        replies = await self.model.generate(video, requests)
        return [_read(reply) or Answer(None) for reply in replies]


def _read(reply: Reply) -> Answer | None:
    if reply.margin is not None:
        return Answer(reply.margin > 0, reply.margin)
    word = re.match(r"\W*(yes|no)\b", reply.text, re.I)
    return Answer(word[1].lower() == "yes") if word else None
