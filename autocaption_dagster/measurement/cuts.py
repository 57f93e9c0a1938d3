"""Where one shot ends and the next begins."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from autocaption_dagster.measurement.flow import Picture, corners, follow

_THUMBNAIL = (48, 32)
_NEIGHBOURS = 3
_FEWEST_CORNERS = 20


def find_cuts(greys: Sequence[Picture], details: Sequence[Picture]) -> tuple[list[int], list[int]]:
    """The frames that start a new shot, and those that only may.

    At a cut the picture changes far more than just before and after, and corners are lost.
    """
    small = [_thumbnail(grey) for grey in greys]
    changes = [float(abs(after - before).mean()) for before, after in pairwise(small)]
    cuts, doubtful = [], []
    for step, change in enumerate(changes):
        near = changes[max(step - _NEIGHBOURS, 0) : step] + changes[step + 1 :][:_NEIGHBOURS]
        highest, second, *_ = sorted([*near, 0, 0], reverse=True)
        if change < max(6, 1.6 * second):
            continue
        kept, alike = (
            kept_share(*details[step : step + 2]),
            likeness(greys[step], greys[step + 1], np.ones_like(greys[step])),
        )
        textured = min(len(corners(each)) for each in details[step : step + 2]) >= _FEWEST_CORNERS
        # A flash changes the picture twice, and a lamp that comes on leaves it alike.
        if textured and kept < 0.4 and alike < 0.75 and change > 2 * highest:
            cuts.append(step + 1)
        elif kept < (0.85 if change > 3 * highest else 0.45):  # A jump cut keeps the background.
            doubtful.append(step + 1)
    return cuts, doubtful


def kept_share(before: Picture, after: Picture) -> float:
    """Of the first picture's corners, those that are found in the second."""
    points = corners(before)
    return float(np.isfinite(follow(points, before, after)).sum() / max(len(points), 1))


def likeness(before: Picture, after: Picture, where: Picture) -> float:
    """The correlation of two pictures' thumbnails, in the part where the third is not zero."""
    seen = _thumbnail(np.where(where, 255, 0).astype(np.uint8)) > 254
    one, other = _thumbnail(before)[seen], _thumbnail(after)[seen]
    if not seen.any() or min(one.std(), other.std()) < 1:
        return 0.0
    return float(np.corrcoef(one, other)[0, 1])


def _thumbnail(grey: Picture) -> Picture:
    return cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(float)
