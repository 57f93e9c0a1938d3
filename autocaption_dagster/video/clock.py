"""One steady clock for a stream whose own restarts or jumps."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

# In other containers a gap is a picture that stays on screen.
BROADCAST_FORMATS = ("mpegts", "mpeg")
_LONGEST_GAP_S = 10  # As in FFmpeg.
_LONGEST_GAP_STEPS = 4  # So that a slide show is not taken for a series of jumps.
_LONGEST_JITTER_S = 1


class Timing(NamedTuple):
    """A packet's, in ticks."""

    pts: int
    dts: int | None
    duration: int
    is_keyframe: bool


def steady_stamps(timings: list[Timing], format_name: str, tick_s: float) -> list[int]:
    """Each packet's timestamp, once every stretch of the clock follows on from the last."""
    stamps = [timing.pts for timing in timings]
    if format_name.startswith("mov"):  # Its index allows no restart.
        return stamps
    broadcast = format_name in BROADCAST_FORMATS
    step = median_low([b - a for a, b in pairwise(sorted(set(stamps)))] or [1])
    longest_gap = max(_LONGEST_GAP_S / tick_s, _LONGEST_GAP_STEPS * step)
    stretches = [
        stretch
        for recording in _recordings(timings, _LONGEST_JITTER_S / tick_s, broadcast)
        for stretch in _split(recording, stamps, longest_gap if broadcast else float("inf"))
    ]
    for before, stretch in pairwise(stretches):
        shift = stamps[before[-1]] + (timings[before[-1]].duration or step) - stamps[stretch[0]]
        first = min(stretch)
        timing, previous = timings[first], timings[first - 1]
        if first and not timing.is_keyframe and timing.dts is not None and previous.dts is not None:
            # Amid reordered pictures the two stretches interleave, so decoding order decides.
            jump = timing.dts - previous.dts - (previous.duration or step)
            if timing.dts < previous.dts or jump > longest_gap:
                shift = stamps[first - 1] - previous.pts - jump
        for number in stretch:
            stamps[number] += shift
    return stamps


def _recordings(timings: list[Timing], jitter: float, broadcast: bool) -> Iterator[range]:
    """The packets' numbers, split wherever the clock goes back."""
    start = 0
    for number, (previous, timing) in enumerate(pairwise(timings), 1):
        if broadcast and timing.dts is not None and previous.dts is not None:
            restarts = timing.dts < previous.dts - (0 if timing.is_keyframe else jitter)
        else:
            restarts = timing.is_keyframe and timing.pts < previous.pts - jitter
        if restarts:
            yield range(start, number)
            start = number
    yield range(start, len(timings))


def _split(recording: range, stamps: list[int], longest_gap: float) -> list[list[int]]:
    """The packets' numbers in display order, split wherever the clock leaps forward."""
    shown = sorted(recording, key=stamps.__getitem__)
    stretches = [[shown[0]]]
    for previous, number in pairwise(shown):
        if stamps[number] - stamps[previous] > longest_gap:
            stretches.append([])
        stretches[-1].append(number)
    return stretches
