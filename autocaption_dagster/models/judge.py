"""The judge, played by an NLI model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autocaption_dagster.models.interface import Embedder, Entailment, Vectors

RELATED = 0.25  # Texts less alike than this are about different things.
_MOST_JOINED, _ENOUGH_WORDS = 5, 32


@dataclass(frozen=True)
class NliJudge:
    """Tries a statement on its nearest premise, and then on its nearest few read together.

    So the cost does not grow with the number of premises, and a fact may span two of them.
    """

    nli: Entailment
    embedder: Embedder

    async def entailed(self, premises: Sequence[str], statements: Sequence[str]) -> list[bool]:
        found = dict.fromkeys(premises, True)
        doubtful = [statement for statement in dict.fromkeys(statements) if statement not in found]
        if premises and doubtful:
            alike = similarities(self.embedder, premises, doubtful)
            tries = {s: _tries(premises, row) for s, row in zip(doubtful, alike, strict=True)}
            for turn in range(2):
                asked = [s for s in doubtful if not found.get(s) and len(tries[s]) > turn]
                answers = await self.nli.entails([(tries[s][turn], s) for s in asked])
                found |= zip(asked, answers, strict=True)
        return [found.get(statement, False) for statement in statements]


def similarities(embedder: Embedder, premises: Sequence[str], statements: Sequence[str]) -> Vectors:
    """A row for each statement."""
    vectors = embedder.embed([*premises, *statements])
    alike: Vectors = vectors[len(premises) :] @ vectors[: len(premises)].T
    return alike


def _tries(premises: Sequence[str], alike: Vectors) -> list[str]:
    nearest = [i for i in np.argsort(-alike, kind="stable")[:_MOST_JOINED] if alike[i] >= RELATED]
    if not nearest:
        return []
    words = np.cumsum([len(premises[i].split()) for i in nearest])
    together = sorted(nearest[: max(2, 1 + int((words < _ENOUGH_WORDS).sum()))])
    return list(dict.fromkeys([premises[nearest[0]], " ".join(premises[i] for i in together)]))
