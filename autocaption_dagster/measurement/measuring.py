"""Measuring a video, in bounded time and memory."""

from functools import lru_cache
from math import ceil
from threading import BoundedSemaphore

from autocaption_dagster.measurement.results import Measurements
from autocaption_dagster.video.video import Video

_FRAMES_A_SECOND, _MOST_FRAMES = 10, 600
_PIXELS = 384 * 216
_at_once = BoundedSemaphore(4)  # Dozens of videos may be in flight, and each holds its frames.


@lru_cache(maxsize=64)
def measure(video: Video) -> Measurements:
    from autocaption_dagster.measurement.analysis import analyse  # OpenCV is slow to import.

    with _at_once:
        duration_s = video.frames(1, pixels=1).duration_s
        count = min(max(ceil(duration_s * _FRAMES_A_SECOND), 2), _MOST_FRAMES)
        return analyse(video.frames(count, _PIXELS))
