"""How well the verifiers do on labelled claims, and the cut-offs at which they would do better."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.rows import KeyPoint, Verdict, measured
from autocaption_dagster.search.claims import CheckedClaim

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
_FOLDS = 20
_STEP = 0.1


def margins_of(points: Sequence[KeyPoint]) -> Array:
    """A column for each model. A verdict that has no margin stands at any cut-off."""

    def margin(verdict: Verdict) -> float:
        certain = np.inf if verdict.accepted else -np.inf
        return certain if verdict.margin is None else verdict.margin

    models = max(len(point.verdicts) for point in points)  # A measurement stands for them all.
    return np.array([np.broadcast_to(list(map(margin, p.verdicts)), models) for p in points])


def choose_cutoffs(margins: Array, labels: Flags, precision: float) -> Array:
    """Chooses each verifier's (column's) cut-off, to pass the most true claims at that precision.

    If none reaches it, the most precise wins. Two verifiers are moved at a time, since one may
    only be able to come down if another goes up.
    """
    columns = margins.shape[1]
    if columns == 1:
        margins = np.column_stack([margins, np.full(len(margins), np.inf)])
    tried = [_cutoffs_to_try(column) for column in margins.T]
    cutoffs = np.array([options[0] for options in tried])
    for pair in map(list, combinations(range(len(tried)), 2)):
        others = np.delete(margins > cutoffs, pair, axis=1).all(axis=1)
        first, second = (1.0 * (margins[:, v] > tried[v][:, None]) * others for v in pair)
        right, count = (first * labels) @ second.T, first @ second.T
        reached = np.minimum(right / np.maximum(count, 1), precision)
        # Among equals the lowest cut-offs, so that a verifier that adds nothing rejects nothing.
        best = np.lexsort([count.ravel(), -right.ravel(), -reached.ravel()])[0]
        places = np.unravel_index(best, right.shape)
        cutoffs[pair] = [tried[v][place] for v, place in zip(pair, places, strict=True)]
    return np.asarray(cutoffs[:columns] + 0.0)


def _cutoffs_to_try(margins: Array) -> Array:
    """In rising order, from one that accepts everything."""
    finite = np.where(np.isfinite(margins), margins, 0)
    steps = np.ceil(np.append(finite, finite.min() - 2 * _STEP) / _STEP)
    return np.asarray(np.unique(steps) * _STEP).round(1)


def held_out(margins: Array, labels: Flags, groups: Sequence[object], precision: float) -> Flags:
    """Whether each claim passes at the cut-offs chosen without its group."""
    passed, owners = np.zeros(len(labels), dtype=bool), np.array(groups)
    for group in set(groups):
        members = owners == group
        cutoffs = choose_cutoffs(margins[~members], labels[~members], precision)
        passed[members] = _passing(margins[members], cutoffs)
    return passed


def _passing(margins: Array, cutoffs: Array) -> Flags:
    return np.asarray((margins > cutoffs).all(axis=1))


def accuracy(labels: Flags, passed: Flags) -> str:
    right = (labels & passed).sum()
    return ", ".join(
        f"{name} {right / n:.3f} ({right} of {n})" if n else f"{name} undefined"
        for name, n in (("precision", passed.sum()), ("recall", labels.sum()))
    )


def summary(checked: Sequence[CheckedClaim], precision: float) -> Iterator[str]:
    """Yields lines on the claims that have both a label and a verdict, if there are any."""
    claims, points = [], []
    for each in checked:
        if each.claim.label is not None and each.point and each.point.passed is not None:
            claims.append(each.claim)
            points.append(each.point)
    if not claims:
        return
    labels = np.array([claim.label for claim in claims])
    passed = np.array([point.passed for point in points])
    yield f"{accuracy(labels, passed)}, on {len(claims)} labelled claims"
    if (settled := np.array([measured(point.verdicts) for point in points])).any():
        right = (labels == passed)[settled].sum()
        yield f"Measurement settled {settled.sum()} of them, and {right} as they are labelled."
    margins = margins_of(points)
    if not np.isfinite(margins).any() or len(set(labels)) < 2:
        yield "Suggesting cut-offs takes true and false claims, and a verifier that has margins."
        return
    cutoffs = choose_cutoffs(margins, labels, precision)
    tunable = [np.isfinite(column).any() for column in margins.T]
    verifiers = zip(points[int(settled.argmin())].verdicts, cutoffs, tunable, strict=True)
    suggested = [f"{verdict.verifier} {cutoff}" for verdict, cutoff, tune in verifiers if tune]
    yield f"Suggested cut-offs, aiming at a precision of {precision}: {', '.join(suggested)}"
    yield f"  on these claims: {accuracy(labels, _passing(margins, cutoffs))}"
    names = [claim.group for claim in claims]
    folds = list(np.unique(names, return_inverse=True)[1] % _FOLDS)
    if len(set(folds)) > 1:
        unseen = held_out(margins, labels, folds, precision)
        yield f"  on clips left out of the choice: {accuracy(labels, unseen)}"
