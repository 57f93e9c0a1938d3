"""Whether two videos are copies: laid over each other, they must look alike and move alike."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from autocaption_dagster.footage.hashes import distance, orientations
from autocaption_dagster.footage.signature import Signature
from autocaption_dagster.footage.thumbnails import (
    SIDE,
    Array,
    detail,
    onto,
    oriented,
    oriented_box,
    warped,
)

_OVERLAP = 0.5  # Of the shorter video.
_BUSIEST = 0.98  # A quantile of the pixels, since all that moves may be a hand.
_INSTANT = 0.2  # Of the squared distance to the nearer neighbour.
_TIE = 6  # Bits.
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


class Likeness(NamedTuple):
    pictures: float  # The correlation of the frames that are shown at the same moments.
    changes: float  # That of what is left of them without their mean over time.
    movement: float  # How much is left where most is, in the video that has more.
    instants: int  # The frames that are far nearer to their partner than to their own neighbours.

    @property
    def is_copy(self) -> bool:
        """Clips from one fixed camera look alike, and so do any two under a large banner."""
        if self.movement < 0.15:
            return self.pictures > 0.75
        # Of a quick movement, two sets of samples share nothing but a few instants.
        return self.pictures > 0.5 and (self.changes > 0.5 or self.instants >= 2)


def are_copies(one: Signature, other: Signature) -> bool:
    return any(likeness.is_copy for likeness in likenesses(one, other))


def likenesses(one: Signature, other: Signature) -> Iterator[Likeness]:
    """For each likely way to line the two up, in space and in time."""
    apart = distance(orientations(one.hashes["bits"])[:, :, None], other.hashes["bits"])
    nearest = apart.min(axis=(1, 2))
    # A picture that is nearly symmetrical leaves it open which way round the other is.
    ways = [way for way in np.argsort(nearest)[:4] if nearest[way] <= int(nearest.min()) + _TIE]
    overlays = (each for way in ways for each in _overlaid(one, other, way, apart[way]))
    for ours, theirs in overlays:
        alike = _unit(ours) @ _unit(theirs).T
        for here, there in _moments(one, other, alike):
            moved = [frames - frames.mean(axis=0) for frames in (ours[here], theirs[there])]
            changes = np.prod(_unit(np.stack(moved).reshape(2, -1)), axis=0).sum()
            movement = max(np.quantile(each.std(axis=0), _BUSIEST) for each in moved)
            pictures = float(alike[here, there].mean())
            yield Likeness(pictures, float(changes), float(movement), _shared_instants(*moved))


def _shared_instants(ours: Array, theirs: Array) -> int:
    steps = np.square(np.diff(ours, axis=0)).sum(axis=1)
    misses = np.square(ours - theirs).sum(axis=1)[1:-1]
    return int((misses < _INSTANT * np.minimum(steps[1:], steps[:-1])).sum())


def _overlaid(
    one: Signature, other: Signature, orientation: int, apart: Array
) -> Iterator[tuple[Array, Array]]:
    """The pixels that both show, a row for each frame: as the nearest hashes say, then refined."""
    i, j = np.unravel_index(apart.argmin(), apart.shape)
    ours, theirs = one.hashes[i], other.hashes[j]
    boxes = oriented_box(ours["box"].astype(float), orientation), theirs["box"].astype(float)
    wide, close = oriented(one.thumbnails, orientation), other.thumbnails
    frames = ours["frame"], theirs["frame"]
    if swapped := boxes[0][2:].prod() > boxes[1][2:].prod():
        wide, close, boxes, frames = close, wide, boxes[::-1], frames[::-1]
    target = detail(close)

    def laid(warp: Array) -> tuple[Array, Array]:
        inside = warped(np.ones((1, SIDE, SIDE)), warp, repeat_edges=False)[0] > 0.5
        pair = detail(warped(wide, warp))[:, inside], target[:, inside]
        return pair[::-1] if swapped else pair

    size = boxes[0][2:] / boxes[1][2:]
    warp = onto(np.concatenate([boxes[0][:2] - boxes[1][:2] * size, size]))
    yield laid(warp)
    [source], same = detail(warped(wide[[frames[0]]], warp)), np.eye(2, 3, dtype=np.float32)
    with suppress(cv2.error):  # It does not converge on different pictures.
        _, rest = cv2.findTransformECC(target[frames[1]], source, same, cv2.MOTION_AFFINE, _UNTIL)
        if np.abs(rest[:, :2] - np.eye(2)).max() < 0.25 and np.abs(rest[:, 2]).max() < SIDE / 4:
            yield laid(warp @ np.vstack([rest, [0, 0, 1]]))


def _moments(one: Signature, other: Signature, alike: Array) -> Iterator[tuple[Array, Array]]:
    """The frames that go together: at the best shift, and then as if only the speed differed."""
    if _step(one) < _step(other):  # Each frame of the sparser is met by the denser's nearest.
        yield from ((here, there) for there, here in _moments(other, one, alike.T))
        return
    sparse, dense = one.times - one.times[0], other.times - other.times[0]
    step, frames = _step(other), np.arange(len(sparse))
    shifts = np.arange(-np.ceil(sparse[-1] / step), dense[-1] / step + 1, 0.5) * step
    stretched = sparse * dense[-1] / (sparse[-1] or 1)
    for moments in (sparse + shifts[:, None], stretched[None]):
        nearest = np.searchsorted((dense[1:] + dense[:-1]) / 2, moments)
        met = np.abs(dense[nearest] - moments) <= step
        needed = _OVERLAP * min(len(sparse), len(dense) * step / _step(one))
        if (enough := met.sum(axis=1) >= max(needed, min(len(sparse), len(dense), 2))).any():
            nearest, met = nearest[enough], met[enough]
            best = np.argmax((alike[frames, nearest] * met).sum(axis=1) / met.sum(axis=1))
            yield frames[met[best]], nearest[best, met[best]]


def _step(signature: Signature) -> float:
    """The usual time between two of its frames."""
    gaps = np.diff(signature.times)
    return max(float(np.median(gaps)) if len(gaps) else signature.duration_s, 0.01)


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))
