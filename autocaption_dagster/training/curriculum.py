"""The order in which pairs are met, and how a batch is dealt out to processes."""

import math
from collections.abc import Sequence
from random import Random
from typing import TypeVar

from autocaption_dagster.settings.training import Order

Item = TypeVar("Item")


def in_order(descending: Sequence[Item], order: Order, seed: int) -> list[Item]:
    """Takes pairs as `preference_pairs` has them, with the widest gap first."""
    if order == "random":
        return Random(seed).sample(descending, len(descending))
    return list(descending if order == "descending" else reversed(descending))


def turns(pairs: int, batch_size: int, processes: int) -> list[dict[str, float]]:
    """One epoch, as the `position` and `weight` of each pair that a process takes in turn.

    A batch that does not divide among the processes is filled with repeats of no weight. Left to
    itself, accelerate would fill it with pairs from the start of the curriculum.
    """
    dealt = []
    for start in range(0, pairs, batch_size):
        size = min(batch_size, pairs - start)
        filled = processes * math.ceil(size / processes)
        weights = size * [filled / size] + (filled - size) * [0.0]
        dealt += [{"position": start + i % size, "weight": w} for i, w in enumerate(weights)]
    return dealt
