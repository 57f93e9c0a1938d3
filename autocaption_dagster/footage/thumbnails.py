"""Small grey pictures of a video, without its bars."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

Array = NDArray[Any]
SIDE = 48
TOLERANCE = 8  # Levels of 255: more than noise and compression leave in so small a picture.
_SEARCH_SIDE = 160  # Bars are looked for at about this size.
_NOISE_LEVELS = 2.0


def shrink(picture: Array, width: int, height: int) -> Array:
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def reduced(images: Sequence[Image]) -> Array:
    """In RGB, by a whole factor, which is many times quicker than any other."""
    factor = ceil(max(images[0].size) / (1.5 * _SEARCH_SIDE))
    return np.stack([np.asarray(image.reduce(factor)) for image in images])


def without_bars(grey: Array) -> Array:
    """A bar has one colour throughout the video, but for any text on it, and a straight edge."""
    low, high = grey.min(axis=0).astype(int), grey.max(axis=0).astype(int)
    rows = _between_bars(low, high)
    columns = _between_bars(low[rows].T, high[rows].T)
    return grey[:, rows, columns]


def _between_bars(low: Array, high: Array) -> slice:
    """`low` and `high` are each pixel's lowest and highest level."""
    ends = _plain(low, high), _plain(low[::-1], high[::-1])
    first, last = bars = [_bar(plain) for plain in ends]
    # Bars come in pairs, but one may run into a picture of its own colour and show no edge.
    if (widest := max(bars)) and all(plain[: max(widest - 2, 1)].min() > 0.9 for plain in ends):
        first = last = widest
    return slice(first, len(low) - last) if first + last <= 0.75 * len(low) else slice(None)


def _plain(low: Array, high: Array) -> Array:
    """The share of each row that always has the first row's colour."""
    colour = np.median(high[0])
    same = (high <= colour + TOLERANCE) & (low >= colour - TOLERANCE)
    return np.asarray(same.mean(axis=1))


def _bar(plain: Array) -> int:
    """How many of the first rows are a bar."""
    if plain[0] < 0.9 or plain.min() >= 0.2:
        return 0
    edge = int(np.argmax(plain < 0.2))
    return edge + 1 if plain[max(edge - 3, 0)] > 0.7 else 0


def is_blank(pictures: Array) -> Array:
    return np.asarray(np.ptp(pictures, axis=(1, 2)) <= TOLERANCE)


def detail(pictures: Array) -> Array:
    """Each picture less its shading, at even contrast: a grade cancels, and a logo stays local."""
    found = []
    for picture in pictures.astype(np.float32):
        fine = _blur(picture, 0.015) - _blur(picture, 0.08)
        power = _blur(fine * fine, 0.08)
        found.append(fine / np.sqrt(power + _NOISE_LEVELS**2))
    return np.stack(found)


def _blur(picture: Array, share: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), share * len(picture), borderType=cv2.BORDER_REFLECT)


def onto(box: Array, side: int = SIDE) -> Array:
    """The warp that fills `side` pixels with a thumbnail's box: left, top, width and height."""
    scale = box[2:] * SIDE / side
    return np.column_stack([np.diag(scale), box[:2] * SIDE + (scale - 1) / 2])


def warped(pictures: Array, warp: Array, side: int = SIDE, *, repeat_edges: bool = True) -> Array:
    """`warp` takes each pixel of the result to its place in a picture."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_REPLICATE if repeat_edges else cv2.BORDER_CONSTANT
    return np.stack(
        [
            cv2.warpAffine(picture, warp, (side, side), flags=flags, borderMode=border)
            for picture in np.ascontiguousarray(pictures, np.float32)
        ]
    )


def oriented_box(box: Array, orientation: int) -> Array:
    corner, size = box.reshape(2, 2)[:, :: -1 if orientation & 4 else 1]
    mirrored = [orientation & 1, orientation & 2]
    return np.concatenate([np.where(mirrored, 1 - corner - size, corner), size])


def oriented(pictures: Array, orientation: int) -> Array:
    """One of the eight ways to turn and mirror them. From 4 on, the sides are swapped."""
    pictures = pictures.swapaxes(-1, -2) if orientation & 4 else pictures
    return pictures[..., :: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]
