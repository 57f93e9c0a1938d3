"""The camera's moves in one shot, from the motion of its background."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.measurement.backdrop import backdrop_rests
from autocaption_dagster.measurement.background import Estimate, Motion, background_motion
from autocaption_dagster.measurement.cuts import kept_share, likeness
from autocaption_dagster.measurement.flow import Picture, detail
from autocaption_dagster.measurement.results import TRAVEL, Move, Span

_WINDOW_S = 0.5  # Long enough for a slow pan to part from a fixed overlay.
_CREEP = 0.006  # A second. Nobody sees a move that is slower.
_FAINT, _CLEAR = 0.025, 0.07  # How far a move must go to be possible, and to be certain.
_STILL = 0.015  # The most that a still camera strays.
_TREMBLING, _SHAKY = 0.008, 0.025  # Back and forth, a second.
_LASTING_S = 1.4
_HIDDEN_WINDOWS, _DISSOLVE_WINDOWS = 3, 4


@dataclass(frozen=True)
class Window:
    first: Picture
    last: Picture
    start_s: float
    end_s: float
    motion: Motion | None


def windows_of(
    greys: Sequence[Picture],
    details: Sequence[Picture],
    times: Sequence[float],
    start_s: float,
    end_s: float,
) -> list[Window]:
    count = max(min(round((times[-1] - times[0]) / _WINDOW_S), len(greys) // 2), 1)
    bounds = np.linspace(0, len(greys) - 1, count + 1).round().astype(int).tolist()
    edges = [start_s, *(times[bound] for bound in bounds[1:-1]), end_s]
    estimates = [background_motion(details[a : b + 1]) for a, b in pairwise(bounds)]
    motions = _spread(estimates, max(greys[0].shape))
    for gap in _runs(np.array([motion is None for motion in motions])):
        a, b = bounds[max(gap.start - 1, 0)], bounds[min(gap.stop + 1, count)]
        # A subject hid the background for a moment, and it is where it was.
        brief = gap.stop - gap.start <= _HIDDEN_WINDOWS < count
        across = background_motion([details[a], details[b]]).sure if brief and b > a else None
        if across and _rests(across):
            motions[gap] = [Motion()] * (gap.stop - gap.start)
    if None in motions and all(map(_rests, filter(None, motions))) and backdrop_rests(greys):
        motions = [motion or Motion() for motion in motions]
    return [
        Window(greys[a], greys[b], *span, motion)
        for (a, b), span, motion in zip(pairwise(bounds), pairwise(edges), motions, strict=True)
    ]


def _rests(motion: Motion) -> bool:
    return abs(motion.shift) < 1 and abs(motion.scale - 1) < _CREEP


def _spread(estimates: Sequence[Estimate], side: int) -> list[Motion | None]:
    """Hysteresis: a likely motion is taken where it carries on from one that was."""

    def carries_on(one: Motion, other: Motion) -> bool:
        a, b = (np.array([m.shift, (m.scale - 1) * side / 2]) for m in (one, other))
        return bool(np.linalg.norm(a - b) <= 1.5 + 0.4 * np.linalg.norm(a))

    motions = [estimate.sure for estimate in estimates]
    places = range(len(motions))
    for known, place in (*pairwise(places), *pairwise(reversed(places))):
        if (neighbour := motions[known]) and not motions[place]:
            likely = estimates[place].likely
            motions[place] = next((each for each in likely if carries_on(neighbour, each)), None)
    return motions


def unbroken(windows: Sequence[Window]) -> bool:
    """Whether the picture stays the same place, which it does not in a dissolve."""
    for place in range(len(windows)):
        run = windows[place : place + _DISSOLVE_WINDOWS]
        total = Motion()
        for window in run:
            further = total.then(window.motion or Motion())
            if window is not run[0] and abs(further.shift) > min(window.last.shape) / 2:
                break  # Too little of the first picture would be left to compare.
            total, last = further, window.last
        motions = dict.fromkeys([total, Motion()])  # They are one where no motion is known.
        if not any(_same_place(run[0].first, last, motion) for motion in motions):
            return False
    return True


def _same_place(before: Picture, after: Picture, motion: Motion) -> bool:
    moved, seen = motion.applied(before), motion.applied(np.ones_like(before))
    middle = slice(len(before) // 6, -len(before) // 6)  # A banner outlasts a dissolve.
    moved, after, seen = moved[middle], after[middle], seen[middle]
    return likeness(moved, after, seen) >= 0.6 or kept_share(detail(moved), detail(after)) >= 0.2


def camera_spans(windows: Sequence[Window]) -> tuple[list[Span], list[Span]]:
    """What the camera certainly does, and what it possibly does."""
    seconds = np.array([window.end_s - window.start_s for window in windows])
    travel = np.array([_travel(window) for window in windows])
    known, speed = np.isfinite(travel[:, 0]), travel / seconds[:, None]
    shake = [w.motion.shake / max(w.first.shape) if w.motion else 0 for w in windows] / seconds
    shake = np.array([np.median(shake[max(i - 1, 0) : i + 2]) for i in range(len(shake))])
    roll = np.array([np.angle(w.motion.scale) if w.motion else 0 for w in windows])
    moving = np.zeros(len(windows), bool)
    certain: list[Span] = []
    possible: list[Span] = []

    def span(move: Move, run: slice, amount: float = 0) -> Span:
        return Span(move, windows[run][0].start_s, windows[run][-1].end_s, float(amount))

    def lasts(run: slice) -> bool:
        """A moment's agreement amid confusion may be a subject that fills the picture."""
        beside = known[max(run.start - 1, 0) : run.stop + 1]
        return bool(beside.all() or seconds[run].sum() >= _LASTING_S)

    for axis, move in enumerate(TRAVEL):
        along = np.nan_to_num(speed[:, axis])
        for run in _runs(along > 0):
            if (amount := travel[run, axis].sum()) >= _FAINT:
                possible.append(span(move, run, amount))
        for run in _runs(along > max(_CREEP / 3, along.max() / 20)):
            amount, most = travel[run, axis].sum(), abs(travel[run].sum(axis=0)).max()
            stretch = abs(sum(window.motion.stretch for window in windows[run] if window.motion))
            if move in ("closer", "further") and stretch > 0.7 * amount:
                continue  # The ground is foreshortened, as when a camera is lowered.
            if move not in ("closer", "further") and abs(roll[run].sum()) > amount:
                continue  # The picture turns more than it shifts, as when a camera circles a thing.
            # A zoom that is off centre also shifts the picture, and nobody calls that a pan.
            if amount >= max(_CLEAR, 0.6 * most, _CREEP * seconds[run].sum()) and lasts(run):
                certain.append(span(move, run, amount))
                moving[run] = True
        # By fits and starts, it may still add up.
        path = np.nancumsum([0, *travel[:, axis]])
        crept = (path - np.minimum.accumulate(path)).max()
        if crept >= _FAINT and all(other.move != move for other in possible):
            possible.append(span(move, slice(None), crept))

    for run in _runs(shake >= _SHAKY):
        if seconds[run].sum() >= min(_LASTING_S, 0.9 * seconds.sum()):
            certain.append(span("shaky", run))
            moving[run] = True
    possible += [span("shaky", run) for run in _runs(shake >= _TREMBLING)]
    possible += [span("still", run) for run in _runs(~moving)]
    possible += [span(move, run) for run in _runs(~known) for move in (*TRAVEL, "shaky", "roll")]
    if np.ptp(np.cumsum([0, *roll])) >= _FAINT:
        possible.append(span("roll", slice(None)))

    still = np.zeros(len(windows), bool)
    for run in _runs(known & ~moving & (abs(speed).max(axis=1) < 2 * _STILL)):
        # A codec holds a smooth picture in place for a while, so only the whole run shows a creep.
        first, last = windows[run][0].first, windows[run][-1].last
        across = background_motion([detail(first), detail(last)])
        ends = [_travel(Window(first, last, 0, 0, m)) for m in (across.sure, *across.likely) if m]
        creeps = [
            move for move, *by in zip(TRAVEL, *ends, strict=True) if max(by, default=0) >= _FAINT
        ]
        possible += [span(move, run) for move in creeps]
        if (
            not creeps
            and _strays(windows[run]) < _STILL
            and seconds[run].sum() >= min(0.9, 0.9 * seconds.sum())
        ):
            certain.append(span("still", run))
            still[run] = True
    certain += [span("unknown", run) for run in _runs(~still & ~moving)]
    return certain, possible


def _travel(window: Window) -> list[float]:
    """How far the camera goes in each way of `TRAVEL`. The background goes the other way."""
    if window.motion is None:
        return [np.nan] * len(TRAVEL)
    (height, width), shift = window.first.shape, window.motion.shift
    left, up, closer = shift.real / width, shift.imag / height, np.log(abs(window.motion.scale))
    return [left, -left, up, -up, closer, -closer]


def _strays(windows: Sequence[Window]) -> float:
    """The furthest that the picture gets from where it began, by shift, zoom or roll."""
    side, total, furthest = max(windows[0].first.shape), Motion(), 0.0
    for window in windows:
        total = total.then(window.motion or Motion())
        furthest = max(furthest, abs(total.shift) / side, abs(total.scale - 1))
    return furthest


def _runs(flags: NDArray[np.bool_]) -> Iterator[slice]:
    for flag, run in groupby(range(len(flags)), lambda place: flags[place]):
        if flag:
            places = list(run)
            yield slice(places[0], places[-1] + 1)
