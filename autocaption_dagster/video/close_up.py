"""A closer look: a few moments of a video, each whole or cropped around one thing."""

from dataclasses import dataclass, replace

from PIL.Image import Image
from PIL.ImageStat import Stat

from autocaption_dagster.video.frames import Frames

Box = tuple[float, float, float, float]  # Left, top, right and bottom, as shares of the picture.
_ROOM = 1.6  # What a thing does shows in what is around it.
_LEAST_SIDE = 0.3  # Of the picture's shorter side. A smaller crop is mostly blur.


@dataclass(frozen=True)
class CloseUp:
    times: tuple[float, ...]
    boxes: tuple[Box, ...] = ()  # With none, the pictures are whole.
    hidden: tuple[tuple[Box, ...], ...] = ()  # At each time, other things that a model might name.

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

        images = frames.images
        if self.hidden:
            images = list(map(_alone, images, self.boxes, self.hidden, strict=True))
        return replace(frames, images=list(map(square, images, self.boxes, strict=True)))


def _alone(image: Image, box: Box, others: tuple[Box, ...]) -> Image:
    """Paints the others over in the picture's mean colour."""
    width, height = image.size

    def in_pixels(box: Box) -> tuple[int, int, int, int]:
        left, top, right, bottom = box
        return int(left * width), int(top * height), int(right * width), int(bottom * height)

    painted, colour = image.copy(), tuple(map(round, Stat(image).mean))
    for other in others:
        painted.paste(colour, in_pixels(other))
    painted.paste(image.crop(in_pixels(box)), in_pixels(box))
    return painted


def _start(middle: float, side: int, length: int) -> int:
    return min(max(round(middle - side / 2), 0), length - side)
