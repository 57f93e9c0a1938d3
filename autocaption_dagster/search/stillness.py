"""Whether the camera stands still, from pixels. Small models cannot see it, even when told."""

import re
from functools import lru_cache

import numpy as np

from autocaption_dagster.video.video import Video

_FRAMES, _SIDE, _PATCH = 6, 192, 16
_TEXTURED = 1.5  # Grey levels from one pixel to the next, both across and down.
_SAME = 0.9
_STILL = 0.15
_HOLDS = r"still|static|stationary|steady|fixed|locked|motionless|same|one"
_MOVES = r"(?:mov|pann?|tilt|zoom|follow|track|shak|circl|rotat|orbit)(?:e?s?|ing|y)"
_FILLER = (
    r"is|stays?|remains?|holds?|keeps?|in|a|the|for|during|throughout|whole|entire|completely|at|all|"
    r"position|place|spot|view|framing|angle|shot|clip|video|scene|time"
)
_SUBJECT = r"the (?:camera|view|shot)"
# The whole statement, or a true half would carry a false one.
_SAYS_STILL = re.compile(
    rf"{_SUBJECT}(?: (?:{_FILLER}))* (?:{_HOLDS}|(?:does not|doesn't|never|not) {_MOVES})"
    rf"(?: (?:{_FILLER}))*\.?",
    re.I,
)
_SAYS_MOVING = re.compile(rf"{_SUBJECT}(?: is| stays| remains| \w+ly)* {_MOVES}\b", re.I)


def measure(statement: str, video: Video) -> bool | None:
    """Whether a statement on the camera's movement is true, or None if pixels do not settle it."""
    still, moving = _SAYS_STILL.fullmatch(statement), _SAYS_MOVING.match(statement)
    return bool(still) if (still or moving) and camera_is_still(video) else None


@lru_cache(maxsize=64)
def camera_is_still(video: Video) -> bool:
    """False says nothing: a subject that fills a plain picture looks like a moving camera."""
    return unmoved_share(video) >= _STILL


def unmoved_share(video: Video) -> float:
    """Of the patches with any texture, those that look the same in every frame."""
    images = video.frames(_FRAMES, 4 * _SIDE**2).images
    grey = np.array([image.convert("L").resize((_SIDE, _SIDE)) for image in images], dtype=float)
    across = _SIDE // _PATCH
    patches = grey.reshape(-1, across, _PATCH, across, _PATCH).swapaxes(2, 3)
    patches = patches.reshape(-1, across**2, _PATCH, _PATCH)
    middle = len(patches) // 2
    # An edge in one direction alone would look the same as the camera slid along it.
    slopes = [np.diff(patches[middle], axis=axis).std(axis=(1, 2)) for axis in (1, 2)]
    textured = patches[:, np.minimum(*slopes) >= _TEXTURED]
    centred = textured - textured.mean(axis=(2, 3), keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=(2, 3), keepdims=True) + 1e-9)
    same = (unit * unit[middle]).sum(axis=(2, 3)).min(axis=0) >= _SAME
    return float(same.sum() / max(len(same), across))
