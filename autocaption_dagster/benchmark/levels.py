"""One ordering of a video's key points that serves every threshold."""

from typing import NamedTuple

import numpy as np

from autocaption_dagster.models.interface import Vectors


class Level(NamedTuple):
    level: float  # The highest similarity to an earlier point.
    twin: int | None  # Which point that is.


def farthest_first(vectors: Vectors, distinct: int = 1) -> list[Level]:
    """Starts from the first vectors, and always takes next the one least like all those taken.

    Levels never fall along that order, so the points below a threshold are a prefix of it:
    thresholds nest, kept points are less alike than the threshold, and each dropped point is at
    least that alike to a kept one. The first `distinct` are known to differ, and are always kept.
    """
    levels = [Level(0.0, None)] * len(vectors)
    nearest, twins = np.full(len(vectors), -np.inf), np.zeros(len(vectors), dtype=int)
    waiting = np.ones(len(vectors), dtype=bool)
    for turn in range(len(vectors)):
        taken = turn
        if turn >= distinct:
            taken = int(np.where(waiting, nearest, np.inf).argmin())
            levels[taken] = Level(float(nearest[taken]), int(twins[taken]))
        waiting[taken] = False
        similarity = vectors @ vectors[taken]
        closer = similarity > nearest
        nearest[closer], twins[closer] = similarity[closer], taken
    return levels
