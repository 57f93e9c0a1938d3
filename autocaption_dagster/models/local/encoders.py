"""The two text encoders: sentence embeddings, and natural-language inference."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import Vectors
from autocaption_dagster.models.pins import PinnedModel

_VECTORS_KEPT = 4096


class SentenceEmbedder:
    def __init__(self, spec: PinnedModel, device: torch.device) -> None:
        self._model = SentenceTransformer(
            spec.source, revision=spec.hub_revision, device=str(device)
        )
        self._recent: dict[str, Vectors] = {}  # Oldest first.

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A node's ancestors and a video's key points are asked for again and again."""
        known = {text: self._recent.pop(text) for text in set(texts) & self._recent.keys()}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            made = self._model.encode(new, normalize_embeddings=True, show_progress_bar=False)
            known |= zip(new, np.asarray(made, dtype=np.float64), strict=True)
        self._recent |= known
        for text in list(islice(self._recent, max(len(self._recent) - _VECTORS_KEPT, 0))):
            del self._recent[text]
        return np.array([known[text] for text in texts])


class NliModel:
    def __init__(self, spec: PinnedModel, device: torch.device) -> None:
        self._model = CrossEncoder(spec.source, revision=spec.hub_revision, device=str(device))
        labels = {name.lower(): index for index, name in self._model.config.id2label.items()}
        if "entailment" not in labels:
            raise UserError(f"the judge {spec.source} is not an NLI model: no label is entailment")
        self._entailment = labels["entailment"]

    async def entails(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        scores = self._model.predict(list(pairs), show_progress_bar=False)
        return [int(best) == self._entailment for best in np.argmax(scores, axis=1)]
