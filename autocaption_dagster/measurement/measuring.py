"""Measuring a video, in bounded time and memory."""

from functools import lru_cache
from threading import BoundedSemaphore

from autocaption_dagster.measurement.results import Measurements
from autocaption_dagster.video.frames import Rate
from autocaption_dagster.video.video import Video

_RATE = Rate(per_second=10, counts=range(2, 601))
_PIXELS = 384 * 216
_at_once = BoundedSemaphore(4)  # Dozens of videos may be in flight, and each holds its frames.


@lru_cache(maxsize=64)
def measure(video: Video) -> Measurements:
    from autocaption_dagster.measurement.analysis import analyse  # OpenCV is slow to import.

    with _at_once:
        return analyse(video.sample(_RATE, _PIXELS))
