"""The patches that move in each frame of a still camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.measurement.flow import Picture, as_pairs, follow

_CHANGED = 14  # Levels of 255, beyond what a neighbouring pixel explains.
_RESHAPED = 30
_GHOST = 100  # Pixels of a blob, for each that has just changed.
_LOOK_BACK = 4  # Frames.
_SMALLEST = 0.0006  # Of the picture.
_BACKGROUND_FRAMES, _MOST_POINTS, _MOST_BLOBS = 15, 120, 12
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Blob:
    """A sample of its pixels. Both arrays have a row for each, with x and y as fractions."""

    time_s: float
    places: NDArray[np.float64]
    flows: NDArray[np.float64]  # How far each came since the frame before. NaN if not known.

    @cached_property
    def sides(self) -> NDArray[np.float64]:
        """Left, top, right and bottom."""
        return np.concatenate([self.places.min(axis=0), self.places.max(axis=0)])

    @cached_property
    def flow(self) -> NDArray[np.float64]:
        """NaN where most of its pixels were lost, as when it tumbles or is fast."""
        known = self.flows[np.isfinite(self.flows[:, 0])]
        most = len(known) > len(self.flows) / 2
        return np.asarray(np.median(known, axis=0)) if most else np.full(2, np.nan)


def find_blobs(
    colours: Sequence[Picture], details: Sequence[Picture], times: Sequence[float]
) -> Iterator[list[Blob]]:
    """A blob differs from the usual picture, and is near a recent change.

    The first alone would keep the place that a thing has left, and the second only its outline.
    """
    height, width = details[0].shape
    sample = colours[:: max(len(colours) // _BACKGROUND_FRAMES, 1)]
    usual = np.median(sample, axis=0).astype(np.uint8)
    reach = np.ones((max(height, width) // 60 * 2 + 1,) * 2, np.uint8)

    def change(now: int, then: int) -> Picture:
        """A change of light is none, since it leaves the detail as it was."""
        reshaped = cv2.blur(cv2.absdiff(details[now], details[then]), (3, 3)) > _RESHAPED
        return np.asarray(_differs(colours[now], colours[then]) & reshaped, np.uint8)

    for now in range(1, len(colours)):
        # From one frame to the next, only the fastest parts of a slow thing are seen to change.
        latest = change(now, now - 1)
        changed = cv2.max(latest, change(now, max(now - _LOOK_BACK, 0)))
        mask = _differs(colours[now], usual) & cv2.dilate(changed, reach)
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(mask, cv2.MORPH_CLOSE, reach)
        )
        blobs = []
        for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:_MOST_BLOBS]:
            x, y, wide, high, area = stats[label].tolist()
            if area < _SMALLEST * width * height:
                break
            inside = np.s_[y : y + high, x : x + wide]
            rows, columns = np.nonzero((labels[inside] == label) & (mask[inside] > 0))
            if area > _GHOST * latest[inside][rows, columns].sum():
                continue  # The place where a thing stood, which has stopped changing.
            drawn = np.random.default_rng(0).permutation(len(rows))[: min(area // 8, _MOST_POINTS)]
            points = (x + columns + 1j * (y + rows))[drawn].astype(np.complex64)
            came = points - follow(points, details[now], details[now - 1])
            if len(points):
                blobs.append(
                    Blob(
                        times[now],
                        *(as_pairs(p).astype(float) / (width, height) for p in (points, came)),
                    )
                )
        yield blobs


def is_frozen(colours: Sequence[Picture]) -> bool:
    """Whether every frame is the first, but for a codec's noise."""
    first = cv2.blur(colours[0], (3, 3))
    return all(cv2.absdiff(cv2.blur(colour, (3, 3)), first).max() < _CHANGED for colour in colours)


def _differs(picture: Picture, other: Picture) -> Picture:
    """It forgives a shift of a pixel, or every edge would move with the slightest tremor."""
    above = cv2.subtract(picture, cv2.dilate(other, _NEIGHBOURHOOD))
    below = cv2.subtract(cv2.erode(other, _NEIGHBOURHOOD), picture)
    red, green, blue = cv2.split(cv2.max(above, below))
    return (cv2.max(cv2.max(red, green), blue) > _CHANGED).astype(np.uint8)
