"""Where one shot gives way to the next, by a cut or a fade, from a thumbnail of every picture."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain
from math import inf, log
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.video.thumbnails import WIDTH, Thumbnails

Array = NDArray[Any]
_NOISE = 1.5  # Levels of 255 that a thumbnail changes by when nothing does.
_FLASH_S = 0.5  # A picture that is back within this time has not been cut away from.
_ALIKE = 0.6  # Pictures whose details correlate so well are of one shot.
_FLAT = 0.02  # Keeps that correlation at zero for pictures with no detail.
_RECOLOURED = 20  # Levels of colour, which a change of light does not reach.
_SUDDEN, _MOVEMENT_S = 2.0, 1.0  # A cut is so many times the movement within this time of it.
_FADES_S, _FADE_STEP_S = (0.3, 0.6, 1.0, 1.6), 0.1
_APART = 0.3  # The least energy of a fade's change, as a share of that of its two ends.
_LOSS = 0.05  # The least that its middle lacks, as a share of the change's. A blend lacks 0.25.
_CUT_DOUBT = 0.3  # Of a cut that is only just so sudden.
_LIKENESS_DOUBT, _CURVE_DOUBT, _TONES_TRUST = 1.4, 1.5, 0.36  # Weights: see `_differ`.
_ONE_STEP = 0.6  # A lamp that goes out makes more of its change than this in one step.
_ONE_FADE_S = 2.0  # A fade out and a fade in that are this near are one change.
_BLANK, _BLANK_S = 8, 2.0  # Pictures within so many levels, for this long, are a shot of their own.
_MARGIN_S, _MARGIN = 2.5, 4  # All that is looked at about a picture: seconds, and pictures more.


class _Change(NamedTuple):
    time: float
    fade_s: float = 0


def shot_changes(sections: Iterable[Thumbnails]) -> list[float]:
    """The times at which a new shot begins. Only a section and its margins are held at once."""
    found: list[_Change] = []
    for thumbnails, places in _with_margins(sections):
        stretch = _Stretch(thumbnails)
        found += chain(stretch.cuts(places), stretch.blanks(places), stretch.fades(places))
    return _merged(found)


def _with_margins(sections: Iterable[Thumbnails]) -> Iterator[tuple[Thumbnails, range]]:
    """Each picture is in one of the ranges, and comes with those before and after it."""
    held: Thumbnails | None = None
    done = 0
    for times, pictures in (section for section in sections if len(section.times)):
        if held:
            times = np.concatenate([held.times, times])
            pictures = np.concatenate([held.pictures, pictures])
        ready = max(_margin_before(times, len(times) - 1), done)
        yield Thumbnails(times, pictures), range(done, ready)
        spent = _margin_before(times, ready)
        held, done = Thumbnails(times[spent:], pictures[spent:]), ready - spent
    if held:
        yield held, range(done, len(held.times))


def _margin_before(times: Array, place: int) -> int:
    return max(int(np.searchsorted(times, times[place] - _MARGIN_S)) - _MARGIN, 0)


class _Stretch:
    def __init__(self, thumbnails: Thumbnails) -> None:
        self._times, self._pictures = thumbnails.times, thumbnails.pictures.astype(np.float32)
        self._details = _details(self._pictures[..., :WIDTH])
        self._energies = _energies(self._details)
        steps = np.diff(self._pictures, axis=0, prepend=self._pictures[:1])
        self._steps = np.abs(steps).mean(axis=(1, 2))

    def cuts(self, places: range) -> Iterator[_Change]:
        steps = self._steps
        for place in (place for place in places if steps[place] > _SUDDEN * _NOISE):
            near = [*self._before(place - 1, _MOVEMENT_S), *self._after(place, _MOVEMENT_S)[1:]]
            # Not the very largest, which may be a flash or another cut, but a file's ends have few.
            at_an_end = near[0] == 0 or near[-1] == len(steps) - 1
            movement = np.sort(steps[near])[-min(2 if at_an_end else 3, len(near))]
            least = _SUDDEN * (movement + _NOISE)
            doubt = _CUT_DOUBT - log(steps[place] / least)
            if steps[place] > least and self._differ(place - 1, place, least, doubt):
                yield _Change(float(self._times[place]))

    def blanks(self, places: range) -> Iterator[_Change]:
        """Where a blank stretch begins or ends, so that a fade leaves no picture in its clip."""
        blank = np.ptp(self._pictures[..., :WIDTH], axis=(1, 2)) <= _BLANK
        for place in (place for place in places if place and blank[place] != blank[place - 1]):
            before, after = self._before(place - 1, _BLANK_S), self._after(place, _BLANK_S)
            if blank[before].all() or blank[after].all():
                yield _Change(float(self._times[place]))

    def fades(self, places: range) -> Iterator[_Change]:
        """Half way through a fade, the picture is a blend of two others, and so has less detail."""
        times, details, energies = self._times, self._details, self._energies
        fresh = np.flatnonzero(np.diff(times // _FADE_STEP_S, prepend=-1))
        middles = fresh[(fresh >= places.start) & (fresh < places.stop)]
        for length in _FADES_S:
            firsts, lasts = (self._at(times[middles] + side * length / 2) for side in (-1, 1))
            ends = energies[firsts] + energies[lasts]
            change = np.square(details[lasts] - details[firsts]).mean(axis=1)
            loss = ends / 2 - energies[middles]
            inside = np.minimum(times[middles] - times[0], times[-1] - times[middles]) >= length / 2
            dips = inside & (change > _APART * ends) & (loss > _LOSS * change)
            for first, middle, last in zip(firsts[dips], middles[dips], lasts[dips], strict=True):
                doubt = self._unlike_a_blend(first, last)
                if self._differ(first, last, _SUDDEN * _NOISE, doubt):
                    yield _Change(float(times[middle]), length)

    def _unlike_a_blend(self, first: int, last: int) -> float:
        """How far the pictures between two are from going evenly from the one to the other.

        Movement takes them far from the blends themselves, but less so from the blends' energies.
        """
        details, energies = self._details[first : last + 1], self._energies[first : last + 1]
        whole = np.abs(self._pictures[last] - self._pictures[first]).mean()
        if len(details) < 4 or self._steps[first + 1 : last + 1].max() > _ONE_STEP * whole:
            return inf
        change = details[-1] - details[0]
        blends = details[0] + np.outer(np.linspace(0, 1, len(details)), change)
        off = np.square(details - blends)[1:-1].mean() / np.square(change).mean()
        curve = np.square(np.log(energies / _energies(blends))).mean()
        return float(np.sqrt(off) + _CURVE_DOUBT * np.sqrt(curve))

    def _differ(self, first: int, last: int, least: float, doubt: float) -> bool:
        """Whether no picture up to `first` is back from `last` on, even under another light.

        The more the tones change, which movement leaves alone, the more `doubt` they outweigh.
        """
        tones = np.abs(_tones(self._pictures[last]) - _tones(self._pictures[first])).mean()
        if (trust := _TONES_TRUST * log(max(tones, 1))) <= doubt:
            return False
        before, after = self._before(first, _FLASH_S), self._after(last, _FLASH_S)
        later = self._pictures[after]
        apart = np.stack([np.abs(later - self._pictures[place]).mean(axis=1) for place in before])
        if apart.mean(axis=2).min() <= least:
            return False
        if min(tones, apart[..., WIDTH:].mean(axis=2).min()) > _RECOLOURED:
            return True
        # Every part of the picture counts alike, or the sharp edges of a banner would decide.
        ours, theirs = (np.tanh(self._details[each] / (2 * _NOISE)) for each in (before, after))
        sizes = [np.square(each).mean(axis=1) + _FLAT for each in (ours, theirs)]
        alike = (ours @ theirs.T / ours.shape[1] / np.sqrt(np.outer(*sizes))).max()
        return bool(alike < _ALIKE and doubt + _LIKENESS_DOUBT * alike < trust)

    def _at(self, times: Array) -> Array:
        return np.maximum(np.searchsorted(self._times, times + 1e-6) - 1, 0)

    def _before(self, place: int, seconds: float) -> range:
        start = min(int(np.searchsorted(self._times, self._times[place] - seconds)), place - 2)
        return range(max(start, 0), place + 1)

    def _after(self, place: int, seconds: float) -> range:
        stop = max(int(np.searchsorted(self._times, self._times[place] + seconds)), place + 3)
        return range(place, min(stop, len(self._times)))


def _details(grey: Array) -> Array:
    """A row for each picture: what is left without its shading, and without the edges of bars."""
    details = np.stack([each - cv2.blur(each, (5, 5)) for each in np.ascontiguousarray(grey)])
    for axis in (1, 2):
        details -= details.mean(axis=axis, keepdims=True)
    return details.reshape(len(grey), -1)


def _energies(details: Array) -> Array:
    return np.asarray(np.square(details).mean(axis=1) + _NOISE**2)


def _tones(picture: Array) -> Array:
    """Its levels in order, of brightness and of each colour. Colour varies less, so is tripled."""
    colours = np.sort(picture[:, WIDTH:].reshape(2, -1))[:, 6::12] * 3
    return np.concatenate([np.sort(picture[:, :WIDTH], axis=None)[12::24], *colours])


def _merged(found: list[_Change]) -> list[float]:
    """A fade is seen at several moments and lengths, and its middle stands for them all.

    One that is beside a cut or a blank stretch gives way to it.
    """
    cuts = sorted({change.time for change in found if not change.fade_s})
    runs: list[list[float]] = []
    for time, length in sorted(change for change in found if change.fade_s):
        reach = (length + _ONE_FADE_S) / 2
        if bisect_left(cuts, time - reach) < bisect_right(cuts, time + reach):
            continue
        if runs and time - runs[-1][0] < _ONE_FADE_S:
            runs[-1].append(time)
        else:
            runs.append([time])
    return sorted([*cuts, *(run[len(run) // 2] for run in runs)])
