"""Perceptual hashes of a video's frames: the signs of their lowest spatial frequencies."""

import numpy as np

from autocaption_dagster.footage.thumbnails import Array, detail, is_blank, onto, warped

ORDER = 11  # Frequencies along each side, for 121 bits in two words.
_SIDE = 32
_SAME = 14  # A frame that is this near to an earlier one adds nothing.
_CROPPED_FRAMES = 4
# Squares about the centre. The last is as wide as an upright crop of a 16:9 picture.
_SQUARES = (1, 0.87, 0.75, 0.65, 0.56)
# The left, top, width and height of what is kept when a logo or subtitles are cropped away.
_CROPS = [(x, y, 0.88, 0.88) for x in (0, 0.12) for y in (0, 0.12)] + [(0, 0, 1, 0.85)]
_BASIS = np.cos(np.outer(np.arange(ORDER), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
HASH = np.dtype([("bits", "<u8", 2), ("frame", "<u2"), ("box", "<f2", 4)])
Box = tuple[float, float, float, float]  # In shares of the frame's sides.
_WHOLE = (0, 0, 1, 1)


def hashes_of(thumbnails: Array, aspect: float) -> Array:
    """Of each distinct frame as a whole, and of the parts of a few that a crop would keep."""
    whole = _hash(_views(thumbnails, _WHOLE))
    apart, distinct = distance(whole[:, None], whole), [0]
    for frame in range(1, len(whole)):
        if apart[frame, distinct].min() > _SAME:
            distinct.append(frame)
    found: list[tuple[Array, int, Box]] = [(whole[frame], frame, _WHOLE) for frame in distinct]
    few = distinct[:: -(-len(distinct) // _CROPPED_FRAMES)]
    sizes = [(side / max(aspect, 1), side * min(aspect, 1)) for side in _SQUARES]
    for box in [((1 - w) / 2, (1 - h) / 2, w, h) for w, h in sizes] + _CROPS:
        views = _views(thumbnails[few], box)
        hashed = zip(_hash(views), few, is_blank(views), strict=True)
        found += [(bits, frame, box) for bits, frame, blank in hashed if not blank]
    return np.array(found, HASH)


def _views(thumbnails: Array, box: Box) -> Array:
    return warped(thumbnails, onto(np.array(box), _SIDE), _SIDE)


def _hash(views: Array) -> Array:
    return pack(_BASIS @ detail(views) @ _BASIS.T > 0)


def pack(signs: Array) -> Array:
    return np.packbits(signs.reshape(-1, ORDER**2), axis=1).view("<u8")


def distance(one: Array, other: Array) -> Array:
    counts = np.bitwise_count(one ^ other)
    return counts[..., 0] + counts[..., 1]


def orientations(bits: Array) -> Array:
    """The hashes of the same pictures in each of `oriented`'s ways, along a new first axis."""
    signs = np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=1, count=ORDER**2)
    swapped = pack(signs.reshape(-1, ORDER, ORDER).swapaxes(1, 2))
    down, across = np.indices((ORDER, ORDER)) % 2  # A mirror negates the odd frequencies.
    mirrors = pack(np.stack([0 * down, across, down, across ^ down]))[:, None]
    return np.concatenate([bits ^ mirrors, swapped ^ mirrors])
