"""A fixed camera before a plain backdrop, where too few corners tell the subject from the rest."""

from collections.abc import Sequence

import cv2
import numpy as np

from autocaption_dagster.measurement.flow import Picture

_FEWEST_FRAMES, _MOST_FRAMES = 6, 60
_UNCHANGED_LEVELS = 2
_MOST_OF_IT = 0.7
_BLACK = 16  # Bars stay put whatever the camera does.
_NUDGE = 0.015  # Of the picture's longer side.
_WORSE = 1.2


def backdrop_rests(greys: Sequence[Picture]) -> bool:
    """Whether most of each picture is as in the median one, and fits it worse once nudged.

    So any marks that stay hold the camera in place. With no marks at all, nothing is known.
    """
    if len(greys) < _FEWEST_FRAMES:
        return False
    some = greys[:: len(greys) // _MOST_FRAMES + 1]
    marks = np.array(list(map(_marks, some)))
    median, lit = np.median(marks, axis=0), np.median(some, axis=0) > _BLACK
    unchanged = (abs(marks - median) < _UNCHANGED_LEVELS) & lit
    if unchanged.sum(axis=(1, 2)).min() <= _MOST_OF_IT * lit.sum():
        return False
    # Logos keep to the edges, and captions to the lower third.
    height, width = median.shape
    within = np.s_[:, height // 5 : 2 * height // 3, width // 8 : 7 * width // 8]

    def misfit(backdrop: Picture) -> float:
        """Of a typical picture. A subject is unlike any backdrop, so its pixels are capped."""
        differences = np.minimum(abs(marks - backdrop)[within], _UNCHANGED_LEVELS)
        return float(np.median(differences.mean(axis=(1, 2))))

    nudge, in_place = round(_NUDGE * max(height, width)), misfit(median)
    return all(misfit(np.roll(median, nudge, axis)) > _WORSE * in_place for axis in (0, 1))


def _marks(grey: Picture) -> Picture:
    """What is left without the noise, and without the light, which a passing subject changes."""
    smooth = cv2.blur(grey.astype(np.float32), (3, 3))
    return smooth - cv2.blur(smooth, (21, 21))
