"""A closer look at one thing: a few moments of a video, each cropped around it."""

from dataclasses import dataclass, replace

from PIL.Image import Image

from autocaption_dagster.video.frames import Frames

Box = tuple[float, float, float, float]  # Left, top, right and bottom, as shares of the picture.
_ROOM = 1.6  # What a thing does shows in what is around it.
_LEAST_SIDE = 0.3  # Of the picture's shorter side. A smaller crop is mostly blur.


@dataclass(frozen=True)
class CloseUp:
    times: tuple[float, ...]
    boxes: tuple[Box, ...]

    def crop(self, frames: Frames, pixels: int | None) -> Frames:
        """Squares of one size, since a model takes a video's frames as one array."""
        width, height = frames.images[0].size
        longest = max(max((r - le) * width, (b - t) * height) for le, t, r, b in self.boxes)
        shorter = min(width, height)
        side = max(round(min(max(_ROOM * longest, _LEAST_SIDE * shorter), shorter)), 1)
        shown = min(side, int(pixels**0.5)) if pixels else side

        def square(image: Image, box: Box) -> Image:
            left = _start(width * (box[0] + box[2]) / 2, side, width)
            top = _start(height * (box[1] + box[3]) / 2, side, height)
            return image.resize((shown, shown), box=(left, top, left + side, top + side))

        return replace(frames, images=list(map(square, frames.images, self.boxes, strict=True)))


def _start(middle: float, side: int, length: int) -> int:
    return min(max(round(middle - side / 2), 0), length - side)
