"""What a model sees of a video."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from PIL.Image import Image

Reader = Literal["pyav", "decord"]


class Span(NamedTuple):
    """A stretch of a file, in seconds from its first picture."""

    start_s: float
    end_s: float


@dataclass(frozen=True)
class Rate:
    """The first of `counts` that gives so many frames a second, or else the last."""

    per_second: float
    counts: range

    def count(self, duration_s: float) -> int:
        return next((n for n in self.counts if n >= self.per_second * duration_s), self.counts[-1])


Which = int | Rate | tuple[float, ...]  # A count of frames, or their times in seconds.


@dataclass(frozen=True)
class Frames:
    images: list[Image]
    times: list[float]  # Seconds from the first picture shown.
    duration_s: float
    # What it took to show the video as a player does, whichever of its frames these are.
    corrections: tuple[str, ...] = ()
    size: tuple[int, int] = (0, 0)  # As displayed, however far the images were scaled down.

    @property
    def timing(self) -> dict[str, Any]:
        """For transformers and vLLM, which take frame numbers and a rate: a frame a millisecond."""
        return {
            "fps": 1000,
            "frames_indices": [round(time * 1000) for time in self.times],
            "total_num_frames": max(round(self.duration_s * 1000), len(self.times)),
            "duration": self.duration_s,
        }
