"""Choosing each token of a reply. Every parameter is ours, and none is the model's default."""

import re
from dataclasses import dataclass, field

import torch
from torch import Tensor
from transformers import RepetitionPenaltyLogitsProcessor, TemperatureLogitsWarper, TopPLogitsWarper

from autocaption_dagster.models.interface import Request

FULL_STOP = re.compile(r"[^\W\d]{2}[.!?]\W?$")


@dataclass
class Draft:
    """A reply being written, with its own random stream so that its neighbours cannot alter it."""

    request: Request
    tokens: list[int] = field(default_factory=list)
    finished: bool = False

    def __post_init__(self) -> None:
        self._random = torch.Generator().manual_seed(self.request.seed)

    @property
    def opening(self) -> str:
        """Nothing here holds a model to a schema, but a brace gets it started."""
        return "{" if self.request.schema else self.request.opening

    def sample(self, logits: Tensor) -> int:
        sampling = self.request.sampling
        past = torch.tensor([self.tokens], dtype=torch.long, device=logits.device)
        scores = RepetitionPenaltyLogitsProcessor(sampling.repetition_penalty)(past, logits[None])
        if sampling.temperature == 0:
            return int(scores.argmax())
        scores, candidates = (top.cpu() for top in scores.topk(min(sampling.top_k, len(logits))))
        scores = TemperatureLogitsWarper(sampling.temperature)(past, scores)
        scores = TopPLogitsWarper(sampling.top_p)(past, scores)
        drawn = torch.multinomial(scores[0].softmax(0), 1, generator=self._random)
        return int(candidates[0, drawn])
