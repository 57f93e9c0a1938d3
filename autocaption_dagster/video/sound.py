"""The sound that goes with a clip's pictures."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from autocaption_dagster.video.container import file_faults
from autocaption_dagster.video.seeking import Reading, reading_from
from autocaption_dagster.video.timeline import Timeline

_RATE = 48_000
_SLACK = _RATE // 25  # Timestamps are coarser than samples, so a small gap or overlap is none.
_APART_S = 3  # How far a file may hold a sound from its picture.
_STRAY_S = 10  # Sound so far ahead of a broadcast's pictures is from before its clock restarted.
type Samples = NDArray[np.float32]  # A row for each channel.


@contextmanager
def sound_track(
    out: OutputContainer, path: Path, timeline: Timeline, start_s: float
) -> Iterator[Callable[[float], None]]:
    """Adds the file's first sound track from `start_s` on, as AAC, if it has one.

    Yields a function that writes it up to so many seconds of the clip. A gap becomes silence.
    """
    origin_s = timeline.start * timeline.tick_s + start_s
    early = (origin_s - _APART_S) / timeline.tick_s
    place = max(bisect_right(timeline.keyframes, early, key=lambda keyframe: keyframe[0]) - 1, 0)
    first = int(timeline.keyframes[place, 1])
    with reading_from(path, timeline, first, with_sound=True) as reading:
        if not reading.sound:
            yield lambda _: None
            return
        channels = 1 if reading.sound.codec_context.channels == 1 else 2
        layout = "mono" if channels == 1 else "stereo"
        stream = out.add_stream("aac", _RATE, layout=layout)
        pieces = _pieces(reading, timeline, layout, origin_s)
        written, at, waiting = 0, 0, np.zeros((channels, 0), np.float32)

        def write_until(seconds: float) -> None:
            nonlocal written, at, waiting
            while (due := min(round(seconds * _RATE) - written, _RATE)) > 0:
                while not waiting.size and at <= written:
                    at, waiting = next(pieces, (written + _RATE, waiting))
                    if waiting.size and abs(at - written) <= _SLACK:
                        at = written
                    waiting = waiting[:, max(written - at, 0) :]
                if at > written:
                    now = np.zeros((channels, min(at - written, due)), np.float32)
                else:
                    now, waiting = waiting[:, :due], waiting[:, due:]
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(now), "fltp", layout)
                frame.sample_rate, frame.pts, frame.time_base = _RATE, written, Fraction(1, _RATE)
                out.mux(stream.encode(frame))
                written += frame.samples

        yield write_until
        out.mux(stream.encode(None))


def _pieces(
    reading: Reading, timeline: Timeline, layout: str, origin_s: float
) -> Iterator[tuple[int, Samples]]:
    """Each with its place in samples from `origin_s`. Where only pictures pass, they are empty."""
    resampler = cache(lambda *_: av.AudioResampler("fltp", layout, _RATE))  # Formats may change.
    nothing = np.zeros((av.AudioLayout(layout).nb_channels, 0), np.float32)
    number, shift_s, now_s, at = reading.number, 0.0, origin_s, 0
    with file_faults():
        for packet in reading.packets:
            if packet.stream is reading.stream:
                if packet.size and number < len(timeline.stamps):
                    now_s = timeline.stamps.item(number) * timeline.tick_s
                    if packet.pts is not None:  # Sound shares any jump of the pictures' clock.
                        shift_s = now_s - packet.pts * timeline.tick_s
                    number += 1
                    yield round((now_s - _APART_S - origin_s) * _RATE), nothing
                continue
            with suppress(av.FFmpegError):  # Damaged sound is no reason to lose the pictures.
                for frame in packet.decode():
                    if frame.pts is not None:
                        if timeline.forgiving and frame.time + shift_s > now_s + _STRAY_S:
                            continue
                        at = round((frame.time + shift_s - origin_s) * _RATE)
                    frame.pts = None
                    kind = frame.format.name, frame.layout.name, frame.sample_rate
                    for converted in resampler(*kind).resample(frame):
                        samples = np.nan_to_num(converted.to_ndarray()).astype(np.float32)
                        yield max(at, 0), samples[:, max(-at, 0) :]
                        at += converted.samples
