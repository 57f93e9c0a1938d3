"""All that is kept of a video's one decoding: what the filters and the search for copies need."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from autocaption_dagster.footage.hashes import HASH, hashes_of
from autocaption_dagster.footage.thumbnails import (
    SIDE,
    TOLERANCE,
    Array,
    is_blank,
    reduced,
    shrink,
    without_bars,
)
from autocaption_dagster.rows import Row
from autocaption_dagster.video.frames import Frames

_LEAST_SIDE = 24  # A smaller picture could be of anything.


@dataclass(frozen=True)
class Signature:
    duration_s: float
    width: int
    height: int
    corrections: str | None
    contrast: float
    motion: float
    bars: float
    times: Array  # Of the frames that are not blank.
    thumbnails: Array
    hashes: Array

    @classmethod
    def of(cls, frames: Frames) -> Self:
        times, firsts = np.unique(frames.times, return_index=True)
        pictures = reduced([frames.images[first] for first in firsts])
        small = np.stack([shrink(picture, SIDE, SIDE) for picture in pictures])
        # Smaller still, since the noise of a covered lens has colours that are slow to cancel.
        tiny = np.stack([shrink(picture, SIDE // 2, SIDE // 2) for picture in small])
        contrast = max(np.ptp(tiny[..., colour], axis=(1, 2)).max() for colour in range(3))
        changed = np.abs(np.diff(small.astype(np.int16), axis=0)) > TOLERANCE
        changed = changed[..., 0] | changed[..., 1] | changed[..., 2]

        grey = without_bars(np.stack([cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in pictures]))
        thumbnails = np.stack([shrink(picture, SIDE, SIDE) for picture in grey])
        shown = ~is_blank(thumbnails) & (min(frames.size) >= _LEAST_SIDE)
        aspect = grey.shape[2] / grey.shape[1]
        return cls(
            frames.duration_s,
            *frames.size,
            ",".join(frames.corrections) or None,
            round(int(contrast) / 255, 4),
            round(float(changed.mean()), 4) if changed.size else 0.0,
            round(1 - grey[0].size / pictures[0, ..., 0].size, 4),
            times[shown],
            thumbnails[shown],
            hashes_of(thumbnails[shown], aspect) if shown.any() else np.empty(0, HASH),
        )

    @classmethod
    def from_row(cls, row: Row) -> Self:
        arrays: Row = {
            "times": np.frombuffer(row["times"], "<f8"),
            "thumbnails": np.frombuffer(row["thumbnails"], np.uint8).reshape(-1, SIDE, SIDE),
            "hashes": np.frombuffer(row["hashes"], HASH),
        }
        return cls(**row | arrays)

    def to_row(self) -> Row:
        return {k: v.tobytes() if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}
