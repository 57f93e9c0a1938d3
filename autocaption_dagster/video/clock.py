"""One steady clock for a stream whose own restarts or jumps."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In other containers a gap is a picture that stays on screen.
BROADCAST_FORMATS = ("mpegts", "mpeg")
_LONGEST_GAP_S = 10  # As in FFmpeg.
_LONGEST_GAP_STEPS = 4  # So that a slide show is not taken for a series of jumps.
_LONGEST_JITTER_S = 1
# A packet's, in ticks. Arrays, since hours of video have millions.
TIMING = np.dtype([("pts", "i8"), ("dts", "i8"), ("duration", "i8"), ("is_keyframe", "?")])
NO_DTS = -(2**63)
type Integers = NDArray[np.int64]


def steady_stamps(timings: NDArray[Any], format_name: str, tick_s: float) -> Integers:
    """Each packet's timestamp, once every stretch of the clock follows on from the last."""
    stamps: Integers = timings["pts"].copy()
    if format_name.startswith("mov"):  # Its index allows no restart.
        return stamps
    broadcast = format_name in BROADCAST_FORMATS
    steps = np.diff(np.sort(stamps))
    steps = np.sort(steps[steps > 0])
    step = int(steps[(len(steps) - 1) // 2]) if len(steps) else 1
    longest_gap = max(_LONGEST_GAP_S / tick_s, _LONGEST_GAP_STEPS * step)
    stretches = [
        stretch
        for recording in _recordings(timings, _LONGEST_JITTER_S / tick_s, broadcast)
        for stretch in _split(recording, stamps, longest_gap if broadcast else float("inf"))
    ]
    for before, stretch in pairwise(stretches):
        shift = stamps[before[-1]] + (timings["duration"][before[-1]] or step) - stamps[stretch[0]]
        first = stretch.min()
        _, dts, _, is_keyframe = timings[first].item()
        previous_pts, previous_dts, previous_length, _ = timings[first - 1].item()
        if first and not is_keyframe and NO_DTS not in (dts, previous_dts):
            # Amid reordered pictures the two stretches interleave, so decoding order decides.
            jump = dts - previous_dts - (previous_length or step)
            if dts < previous_dts or jump > longest_gap:
                shift = stamps[first - 1] - previous_pts - jump
        stamps[stretch] += shift
    return stamps


def _recordings(timings: NDArray[Any], jitter: float, broadcast: bool) -> list[Integers]:
    """The packets' numbers, split wherever the clock goes back."""
    previous, following = timings[:-1], timings[1:]
    restarts = following["is_keyframe"] & (following["pts"] < previous["pts"] - jitter)
    if broadcast:
        known = (following["dts"] != NO_DTS) & (previous["dts"] != NO_DTS)
        goes_back = following["dts"] < previous["dts"] - jitter * ~following["is_keyframe"]
        restarts = np.where(known, goes_back, restarts)
    return np.split(np.arange(len(timings)), np.flatnonzero(restarts) + 1)


def _split(recording: Integers, stamps: Integers, longest_gap: float) -> list[Integers]:
    """The packets' numbers in display order, split wherever the clock leaps forward."""
    shown = recording[np.argsort(stamps[recording], kind="stable")]
    return np.split(shown, np.flatnonzero(np.diff(stamps[shown]) > longest_gap) + 1)
