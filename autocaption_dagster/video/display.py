"""A decoded frame as a player shows it."""

from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from PIL import Image, ImageOps

from autocaption_dagster.video.colour import HDR, WIDE_GAMUTS, to_bt709
from autocaption_dagster.video.container import MOST_PIXELS

# FFmpeg's scaler refuses the other matrices, which are as good as always a wrong tag.
KNOWN_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
PRECISE = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Orientation(NamedTuple):
    """A picture is first mirrored from left to right, and then turned anticlockwise."""

    mirrored: bool
    degrees: int
    matrix: tuple[int, ...] | None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> Orientation:
        stored = frame.side_data.get("DISPLAYMATRIX")
        matrix = tuple(np.frombuffer(bytes(stored), np.int32).tolist()) if stored else (0,) * 9
        determinant = matrix[0] * matrix[4] - matrix[1] * matrix[3]
        if determinant == 0:  # Players ignore a matrix that would leave nothing to see.
            return cls(False, 0, None)
        mirrored = determinant < 0
        # FFmpeg takes the angle from the x axis, which a mirror has turned half way round.
        return cls(mirrored, (frame.rotation + 180 * mirrored) % 360, matrix)


@dataclass(frozen=True)
class Format:
    """What may change from one part of a stream to the next."""

    width: int
    height: int
    pixel_aspect: float
    matrix: int
    range: int
    transfer: int
    primaries: int
    is_rgb: bool
    has_alpha: bool
    interlaced: bool

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> Format:
        layout = frame.format
        return cls(
            frame.width,
            frame.height,
            pixel_aspect,
            frame.colorspace,
            frame.color_range,
            frame.color_trc,
            frame.color_primaries,
            layout.is_rgb or layout.has_palette,
            layout.has_palette or any(part.is_alpha for part in layout.components),
            frame.interlaced_frame,
        )


class Screen:
    """It has the size of the video's first picture, and others are fitted into it, over black."""

    def __init__(
        self, first: Format, orientation: Orientation, transparent: bool, pixels: int | None = None
    ) -> None:
        self._shape = first.width * first.pixel_aspect, first.height
        self._size = fitted(*self._shape, pixels)
        self._orientation, self._transparent = orientation, transparent
        self._reformatter = VideoReformatter()

    @property
    def size(self) -> tuple[int, int]:
        """Of the pictures that `show` gives. Turning them may swap the sides, or add room."""
        degrees = self._orientation.degrees
        return (
            Image.new("1", self._size).rotate(degrees, expand=True).size if degrees else self._size
        )

    def show(self, frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
        size = self._within(frame.width * pixel_aspect, frame.height)
        if self._transparent:  # Before scaling, which would spread the colours that are hidden.
            image = Image.new("RGB", (frame.width, frame.height), "white")
            image.paste(self._rgb(frame, image.size), mask=alpha_of(frame))
            image = image.resize(size)
        else:
            image = self._rgb(frame, size)
        if size != self._size:
            screen = Image.new("RGB", self._size)
            screen.paste(image, ((screen.width - size[0]) // 2, (screen.height - size[1]) // 2))
            image = screen
        mirrored, degrees, _ = self._orientation
        image = ImageOps.mirror(image) if mirrored else image
        return image.rotate(degrees, expand=True) if degrees else image

    def _within(self, width: float, height: float) -> tuple[int, int]:
        wider = (width / height) / (self._shape[0] / self._shape[1])
        across, down = self._size[0] * min(wider, 1), self._size[1] / max(wider, 1)
        return max(round(across), 1), max(round(down), 1)

    def _rgb(self, frame: av.VideoFrame, size: tuple[int, int]) -> Image.Image:
        converts = frame.color_trc in HDR or frame.color_primaries in WIDE_GAMUTS
        matrix = _stand_in_matrix(frame)
        rgb = self._reformatter.reformat(
            frame,
            *size,
            "rgb48le" if converts else "rgb24",
            src_colorspace=matrix,
            dst_colorspace=matrix,
            interpolation=PRECISE if converts else Interpolation.BICUBIC,
            threads=1,
        ).to_ndarray()
        if converts:
            rgb = to_bt709(np.asarray(rgb, np.uint16), frame.color_trc, frame.color_primaries)
        return Image.fromarray(rgb)


def fitted(width: float, height: float, pixels: int | None) -> tuple[int, int]:
    scale = min(1, ((pixels or MOST_PIXELS) / (width * height)) ** 0.5)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def alpha_of(frame: av.VideoFrame) -> Image.Image:
    matrix = _stand_in_matrix(frame)
    rgba = frame.to_ndarray(format="rgba", src_colorspace=matrix, dst_colorspace=matrix, threads=1)
    return Image.fromarray(rgba).getchannel("A")


def _stand_in_matrix(frame: av.VideoFrame) -> int | None:
    if frame.colorspace in KNOWN_MATRICES:
        return None
    return Colorspace.BT2020 if frame.color_primaries in WIDE_GAMUTS else Colorspace.ITU709
