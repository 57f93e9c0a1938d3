"""Corners, followed from frame to frame by Lucas-Kanade. A point is the complex number x + iy."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]
Points = NDArray[np.complex64]

GRID = 8  # Cells along each side.
_PER_CELL = 2  # Along each side of a cell, so that no patch of strong texture outvotes the rest.
_NOISE = 4  # Grey levels.
_FAINTEST = 6e-4  # A corner's smaller eigenvalue. Below it is a codec's noise.
_ROUND_TRIP = 0.7  # Pixels by which a point may miss its start when it is followed back.


def detail(grey: Picture) -> Picture:
    """The picture with its local brightness and contrast evened out, since light changes."""
    levels = grey.astype(np.float32)
    fine = levels - cv2.blur(levels, (21, 21))
    contrast = cv2.blur(abs(fine), (21, 21)) + _NOISE
    return np.asarray(np.clip(128 + 48 * fine / contrast, 0, 255), np.uint8)


def corners(grey: Picture) -> Points:
    """The best corner in each part of the picture that has any."""
    strength, parts = cv2.cornerMinEigenVal(grey, 5), GRID * _PER_CELL
    high, wide = grey.shape[0] // parts, grey.shape[1] // parts
    top, left = grey.shape[0] % parts // 2, grey.shape[1] % parts // 2
    tiles = strength[top : top + high * parts, left : left + wide * parts]
    tiles = tiles.reshape(parts, high, parts, wide).swapaxes(1, 2).reshape(parts, parts, -1)
    rows, columns = np.nonzero(tiles.max(axis=2) > _FAINTEST)
    y, x = np.divmod(tiles.argmax(axis=2)[rows, columns], wide)
    return np.asarray(left + columns * wide + x + 1j * (top + rows * high + y), np.complex64)


def follow(points: Points, before: Picture, after: Picture) -> Points:
    """Where the points go. One that is lost, or was already, is NaN."""
    there = _lucas_kanade(points, before, after)
    back = _lucas_kanade(there, after, before)
    return np.where(abs(back - points) < _ROUND_TRIP, there, np.complex64(np.nan))


def paths(greys: Sequence[Picture]) -> Points:
    """A row for each frame, and a column for each corner of the first."""
    rows = [corners(greys[0])]
    for step in range(1, len(greys)):
        rows.append(follow(rows[-1], greys[step - 1], greys[step]))
    return np.array(rows)


def cells(points: Points, shape: tuple[int, ...]) -> NDArray[np.int64]:
    rows, columns = points.imag * GRID // shape[0], points.real * GRID // shape[1]
    return np.asarray(rows * GRID + columns, np.int64)


def as_pairs(points: Points) -> NDArray[np.float32]:
    return np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(-1, 2)


def _lucas_kanade(points: Points, before: Picture, after: Picture) -> Points:
    moved, alive = np.full_like(points, np.nan), np.isfinite(points)
    if len(pairs := as_pairs(points[alive])):
        there, found, _ = cv2.calcOpticalFlowPyrLK(
            before, after, pairs, pairs.copy(), winSize=(15, 15), maxLevel=3, minEigThreshold=1e-5
        )
        moved[alive] = np.where(found.ravel(), there.view(np.complex64).ravel(), np.nan)
    return moved
