"""Many token sequences as one: a tree in which each token sees only its own past."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pack:
    tokens: Tensor
    depths: Tensor  # Each token's position within its own sequence.
    sees: Tensor  # sees[i, j]: token j is token i, or comes before it in its sequence.
    paths: list[list[int]]  # For each sequence, where its tokens lie in the pack.


def pack(sequences: Sequence[Sequence[int]]) -> Pack:
    """Sequences that begin alike share those tokens, so a common wording is computed once."""
    places: dict[tuple[int, int], int] = {}
    tokens: list[int] = []
    depths, paths = [], []
    for sequence in sequences:
        path: list[int] = []
        for depth, token in enumerate(sequence):
            key = (path[-1] if path else -1, token)
            if key not in places:
                places[key] = len(tokens)
                tokens.append(token)
                depths.append(depth)
            path.append(places[key])
        paths.append(path)
    sees = torch.zeros(len(tokens), len(tokens), dtype=torch.bool)
    for path in paths:
        on_path = torch.tensor(path)
        sees[on_path[:, None], on_path] = True
    return Pack(torch.tensor(tokens), torch.tensor(depths), sees.tril(), paths)
