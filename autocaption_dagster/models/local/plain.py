"""The plain path, for a family with no fast one: transformers' own call for each request."""

from collections.abc import Sequence
from typing import Any

import torch

from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Answer, Reply, Request, as_text
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.replies import first_sentence
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.video.video import Video


def decoding(sampling: Sampling) -> dict[str, Any]:
    """For `generate`. Every parameter is given, so that none is the model's default."""
    drawing = sampling.model_dump(include={"temperature", "top_p", "top_k"})
    return (drawing if sampling.temperature else {}) | {
        "do_sample": sampling.temperature > 0,
        "num_beams": 1,
        "use_cache": True,
        "repetition_penalty": sampling.repetition_penalty,
        "max_new_tokens": sampling.max_tokens,
    }


class PlainModel:
    def __init__(self, network: Network) -> None:
        self.network = network

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        return [self._generate(video, request) for request in requests]

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        return [self._answer(video, question) for question in questions]

    @torch.inference_mode()
    def _answer(self, video: Video, question: str) -> Answer:
        inputs = self._inputs(video, Request(question, greedy(1), 0))
        # Where a family can, `generate` works out the logits of the last place alone.
        first = self.network.model.generate(
            **inputs, **decoding(greedy(1)), output_logits=True, return_dict_in_generate=True
        )
        [margin] = self.network.margins(first.logits[0])
        return Answer(margin > 0, margin, inputs["input_ids"].shape[1])

    @torch.inference_mode()
    def _generate(self, video: Video | None, request: Request) -> Reply:
        sampling, inputs = request.sampling, self._inputs(video, request)
        torch.manual_seed(request.seed)
        whole = self.network.model.generate(**inputs, **decoding(sampling))
        read = inputs["input_ids"].shape[1]
        tokens, tokenizer = whole[0, read:].tolist(), self.network.tokenizer
        cut = len(tokens) == sampling.max_tokens and tokens[-1] not in tokenizer.all_special_ids
        # Decoded alone, the tokens would lose the space before their first word.
        opened = self.network.tokens(request.opening)
        text = tokenizer.decode(opened + tokens, skip_special_tokens=True).strip()
        reply = Reply(text, cut, read, len(tokens))
        return first_sentence(reply) if request.one_sentence else reply

    def _inputs(self, video: Video | None, request: Request) -> Any:
        opening = as_text(request.opening)
        chat = self.network.chat(as_text(request.prompt), video, opening)
        inputs = self.network.inputs(chat[: chat.rindex(opening) + len(opening)], video)
        self.network.check_fits(inputs["input_ids"].shape[1])
        return inputs
