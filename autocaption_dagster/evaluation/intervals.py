"""95% intervals: Wilson's for a share, and the bootstrap over groups of videos for the rest."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
FEWEST_GROUPS = 5  # With fewer, resampling them says nothing.
ENOUGH_GROUPS = 20
_DRAWS = 2000


def wilson(hits: int, count: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(0.975)
    middle, spread = hits + z**2 / 2, z * sqrt(hits * (count - hits) / count + z**2 / 4)
    return max(0, (middle - spread) / (count + z**2)), min(1, (middle + spread) / (count + z**2))


def bootstrap(
    counts: Array,
    groups: Sequence[str],
    statistic: Callable[[Array], Array],
    bounds: tuple[float, float] = (0, 1),
) -> tuple[float, float]:
    """For a statistic of the sum of `counts`, whose rows are drawn a whole group at a time.

    Clips of one source are alike, so drawing them singly would make the interval too narrow.
    """
    names, places = np.unique(groups, return_inverse=True)
    size = len(names)
    if size < FEWEST_GROUPS:
        return bounds
    from scipy.special import stdtrit  # Every command imports this module, and few get this far.

    sums = np.zeros((size, counts.shape[1]))
    np.add.at(sums, places, counts)
    totals = np.array([draw @ sums for draw in _draws(size)])  # All at once, as floats, is large.
    # Plain percentiles are too close together in a small sample. This is Hesterberg's widening.
    tail = NormalDist().cdf(sqrt(size / (size - 1)) * stdtrit(size - 1, 0.025))
    low, high = np.quantile(statistic(totals), [tail, 1 - tail])
    return float(low), float(high)


@lru_cache(maxsize=1)
def _draws(size: int) -> NDArray[np.uint8]:
    """How often each draw takes each group."""
    random, shares = np.random.default_rng(0), np.full(size, 1 / size)
    return np.array([random.multinomial(size, shares).astype(np.uint8) for _ in range(_DRAWS)])


def share(hits: Array | float, count: Array | float) -> Array:
    """Nothing out of nothing is 0."""
    return np.asarray(hits / np.where(count > 0, count, 1))


def harmonic_mean(precision: Array, recall: Array) -> Array:
    return share(2 * precision * recall, precision + recall)


def caution(groups: int) -> str | None:
    few = f"{groups} independent video{'' if groups == 1 else 's'}"
    if groups < FEWEST_GROUPS:
        return f"Too few videos to tell: with {few}, the interval is the whole range."
    return f"Only {few}, so the interval is rough." if groups < ENOUGH_GROUPS else None
