"""How well the verifiers do on labelled claims, and the cut-offs at which they would do better."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.search.claims import Claim
from autocaption_dagster.store.tables import Row

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
_FOLDS = 20
_STEP = 0.1


def margins_of(checked: Sequence[Row]) -> Array:
    """A verdict that has no margin stands at any cut-off."""

    def margin(verdict: Row) -> float:
        certain = np.inf if verdict["accepted"] else -np.inf
        return float(certain if verdict["margin"] is None else verdict["margin"])

    return np.array([list(map(margin, row["verdicts"])) for row in checked])


def choose_cutoffs(margins: Array, labels: Flags, precision: float) -> Array:
    """For each verifier (a column), so as to pass the most true claims at that precision or more.

    Short of that, the most precise. Each verifier in turn is moved to its best with the others
    held, starting from where they accept everything, and the strongest first.
    """
    finite = np.where(np.isfinite(margins), margins, 0)
    cutoffs = finite.min(axis=0) - 2 * _STEP

    def best(seat: int) -> tuple[tuple[float, ...], float]:
        others = np.delete(margins > cutoffs, seat, axis=1).all(axis=1)
        own = finite[:, seat]
        tried = (np.unique(np.ceil(np.append(own, own.min() - 2 * _STEP) / _STEP)) * _STEP).round(1)
        passed = (margins[:, seat] > tried[:, None]) & others
        right, count = (passed & labels).sum(axis=1), passed.sum(axis=1)
        reached = np.minimum(right / np.maximum(count, 1), precision)
        # Among equals the lowest cut-off, so that a verifier that adds nothing rejects nothing.
        *merit, lowness = max(zip(reached, right, -count, -tried, strict=True))
        return tuple(merit), -lowness

    seats = sorted(range(len(cutoffs)), key=lambda seat: best(seat)[0], reverse=True)
    for seat in 2 * seats:
        cutoffs[seat] = best(seat)[1]
    return np.asarray(cutoffs + 0.0)


def held_out(margins: Array, labels: Flags, groups: Sequence[object], precision: float) -> Flags:
    """Whether each claim passes at the cut-offs chosen without its group."""
    passed, owners = np.zeros(len(labels), dtype=bool), np.array(groups)
    for group in set(groups):
        own = owners == group
        cutoffs = choose_cutoffs(margins[~own], labels[~own], precision)
        passed[own] = _passing(margins[own], cutoffs)
    return passed


def _passing(margins: Array, cutoffs: Array) -> Flags:
    return np.asarray((margins > cutoffs).all(axis=1))


def accuracy(labels: Flags, passed: Flags) -> str:
    right = (labels & passed).sum()
    return ", ".join(
        f"{name} {right / n:.3f} ({right} of {n})" if n else f"{name} undefined"
        for name, n in (("precision", passed.sum()), ("recall", labels.sum()))
    )


def summary(claims: Sequence[Claim], checked: Sequence[Row], precision: float) -> Iterator[str]:
    """Nothing, unless some of the claims have labels."""
    known = [i for i, row in enumerate(checked) if None not in (claims[i].label, row["passed"])]
    if not known:
        return
    labels, rows = np.array([claims[i].label for i in known]), [checked[i] for i in known]
    passed = np.array([row["passed"] for row in rows])
    yield f"{accuracy(labels, passed)}, on {len(rows)} labelled claims"
    margins = margins_of(rows)
    if not np.isfinite(margins).any() or len(set(labels)) < 2:
        yield "Suggesting cut-offs takes true and false claims, and a verifier that has margins."
        return
    cutoffs = choose_cutoffs(margins, labels, precision)
    seats = zip(rows[0]["verdicts"], cutoffs, map(any, np.isfinite(margins).T), strict=True)
    each = [f"{verdict['verifier']} {cutoff}" for verdict, cutoff, tunable in seats if tunable]
    yield f"Suggested cut-offs, aiming at a precision of {precision}: {', '.join(each)}"
    yield f"  on these claims: {accuracy(labels, _passing(margins, cutoffs))}"
    names = [claims[i].group for i in known]
    folds = list(np.unique(names, return_inverse=True)[1] % _FOLDS)
    if len(set(folds)) > 1:
        unseen = held_out(margins, labels, folds, precision)
        yield f"  on clips left out of the choice: {accuracy(labels, unseen)}"
