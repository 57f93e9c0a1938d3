"""How the background moves over a short window, told apart from subjects and overlays."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.measurement.flow import GRID, Picture, Points, as_pairs, cells, paths

Flags = NDArray[np.bool_]
_TRIES = 200
_SLACK_PX, _SLACK_SHARE = 0.4, 0.2  # Near things pass faster than far ones, so slack grows.
_MOST_SLACK_PX, _MOST_STRETCH = 3, 0.025
_AT_REST_PX = 1.0
_WIDE = 0.4  # Of the picture. Corners that span less may all be on one subject.


@dataclass(frozen=True)
class Motion:
    """A point p, counted in pixels from the centre, goes to `scale * p + shift`."""

    scale: complex = 1
    shift: complex = 0
    shake: float = 0.0  # Pixels that it went back and forth besides.
    stretch: complex = 0  # How unlike the scale is along two axes, at half this one's angle.

    def then(self, other: Motion) -> Motion:
        return Motion(other.scale * self.scale, other.scale * self.shift + other.shift)

    def applied(self, picture: Picture) -> Picture:
        size, a = picture.shape[::-1], self.scale
        b = self.shift + (1 - a) * complex(*size) / 2
        matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
        return cv2.warpAffine(picture, matrix, size)


@dataclass(frozen=True)
class Estimate:
    sure: Motion | None
    likely: tuple[Motion, ...] = ()  # Of layers that are too small to be sure of.


@dataclass(frozen=True)
class _Layer:
    """Corners that move as one."""

    members: Flags
    area: float  # The share of the picture that they stand for.
    extent: float  # The share within their convex hull.


def background_motion(details: Sequence[Picture]) -> Estimate:
    """It is sure only if one layer is plainly the background: wide, and with no rival as good."""
    if len(details) < 2:
        return Estimate(None)
    (height, width), followed = details[0].shape, paths(details)
    cell = cells(followed[0], details[0].shape)
    weights, kept = 1 / np.bincount(cell)[cell] / GRID**2, np.isfinite(followed[-1])
    followed, weights = followed[:, kept] - complex(width, height) / 2, weights[kept]

    def layer(members: Flags) -> _Layer:
        inside = as_pairs(followed[0, members])
        hull = cv2.contourArea(cv2.convexHull(inside)) if len(inside) > 2 else 0
        return _Layer(members, weights[members].sum(), hull / (width * height))

    resting = layer(abs(followed - followed[0]).max(axis=0) < _AT_REST_PX)
    moving = layer(_consensus(followed, weights * ~resting.members))
    x, y = followed[0].real / width, followed[0].imag / height
    inner = (
        (abs(x) < 0.3) & (y > -0.3) & (y < 1 / 6)
    )  # Logos keep to the edges, captions to the lower third.
    rests_within = weights[resting.members & inner].sum()

    # What rests only at the edges may be an overlay. What rests within is the scene.
    left_out = resting.members & ~moving.members
    leads = weights[left_out & inner].sum() < 0.2 * moving.area or moving.area >= resting.area
    scene = weights[~left_out | inner].sum()
    if leads and moving.extent >= _WIDE and moving.area >= max(0.2, 0.4 * scene):
        return Estimate(sure=_fit(followed[:, moving.members]))
    rival = layer(moving.members & ~resting.members)
    rivalled = rival.extent >= _WIDE and rival.area > resting.area / 2
    rests = rests_within >= 0.01 and not rivalled
    plenty = resting.extent >= _WIDE and resting.area >= max(0.25, 0.4 * weights.sum())
    around_a_subject = resting.extent >= 0.65 and resting.area >= 0.15 and rival.extent < 0.25
    if rests and (plenty or around_a_subject):
        return Estimate(sure=_fit(followed[:, resting.members]))
    layers = [each for each, fits in ((resting, rests), (moving, leads)) if fits]
    likely = [each for each in layers if each.area >= 0.1 and each.extent >= _WIDE / 2]
    return Estimate(None, tuple(_fit(followed[:, each.members]) for each in likely))


def _consensus(followed: Points, weights: NDArray[np.float64]) -> Flags:
    """RANSAC: the corners that fit the affine transform with the most weight behind it."""
    voters = np.flatnonzero(weights)
    if len(voters) < 3:
        return np.zeros(len(weights), bool)
    start, later = followed[0], followed[[len(followed) // 2, -1]].T
    places = np.column_stack([start.real, start.imag, np.ones(len(start))])
    triples = np.random.default_rng(0).choice(voters, (_TRIES, 3))
    triples = triples[abs(np.linalg.det(places[triples])) > 1]
    if not len(triples):
        return np.zeros(len(weights), bool)
    transforms = np.linalg.solve(places[triples], later[triples])
    expected = places @ transforms
    slack = _SLACK_PX + np.minimum(_SLACK_SHARE * abs(expected - start[:, None]), _MOST_SLACK_PX)
    # Perspective stretches a picture a little. More would join a subject to its background.
    stretch = abs(transforms[:, 0, -1] + 1j * transforms[:, 1, -1]) / 2
    agree = (abs(later - expected) < slack).all(axis=2) & (stretch < _MOST_STRETCH)[:, None]
    return np.asarray(agree[(agree @ weights).argmax()])


def _fit(followed: Points) -> Motion:
    means = followed.mean(axis=1)
    start, end = followed[0] - means[0], followed[-1] - means[-1]
    scale = complex(np.vdot(start, end) / np.vdot(start, start))
    steps = as_pairs(np.diff(means))
    shake = np.hypot(*(abs(steps).sum(axis=0) - abs(steps.sum(axis=0))))
    stretch = complex(np.linalg.lstsq(np.column_stack([start, start.conj()]), end)[0][1])
    return Motion(scale, complex(means[-1] - scale * means[0]), float(shake), stretch)
