"""Frames by timestamp, as a player shows them."""

import os
from bisect import bisect_left
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path

import av
import numpy as np
from PIL.Image import Image, fromarray

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.video.container import (
    DAMAGED,
    Packet,
    decoded,
    decoder_of,
    file_faults,
)
from autocaption_dagster.video.display import fitted
from autocaption_dagster.video.frames import Frames, Rate, Reader, Span, Which
from autocaption_dagster.video.interlace import Window, deinterlaced, windows
from autocaption_dagster.video.seeking import packets_between
from autocaption_dagster.video.timeline import Picture, Timeline
from autocaption_dagster.video.timeline_cache import timeline_of

_LONGEST_MISS_S = 0.5
_MOST_DECODERS = _MOST_THREADS = 4
_NEIGHBOURS = 3  # Packets that reach to the end of the next frame, though each be only a field.


def sample_frames(
    path: Path,
    which: Which,
    pixels: int | None = None,
    reader: Reader = "pyav",
    longest_s: float | None = None,
    span: Span | None = None,
    kept: Path | None = None,
) -> Frames:
    timeline = timeline_of(path, kept, span, longest_s)
    if len(timeline.pictures) == 1 and _is_held_over(timeline):
        raise BadVideo("no picture begins in it: an earlier one stays on screen throughout")
    numbers = _numbers(timeline, which, reader)
    wanted = list(map(timeline.picture, numbers))
    ordinary = timeline.regular and len(timeline.parts) == 1 and not timeline.corrections
    by_decord = reader == "decord" and ordinary and not span  # It would read the whole file.
    images = _decord(path, numbers, pixels) if by_decord else None
    images = images or _pictures(path, timeline, wanted, pixels)
    times = [timeline.seconds(stamp) for stamp, _ in wanted]
    return Frames(images, times, timeline.duration_s, timeline.corrections, timeline.screen().size)


def _is_held_over(timeline: Timeline) -> bool:
    """One wrong timestamp would give hours of clips of one picture, each to be paid for."""
    return (timeline.start - timeline.picture(0)[0]) * timeline.tick_s > _LONGEST_MISS_S


def _numbers(timeline: Timeline, which: Which, reader: Reader) -> list[int]:
    """A count gives the pictures on screen in the middle of so many equal spans of the video.

    With decord they are the papers': evenly spaced by number, from the first to the last.
    """
    stamps = timeline.pictures[:, 0]
    first, length = timeline.start, timeline.end - timeline.start
    if isinstance(which, Rate):
        which = which.count(timeline.duration_s)
    if isinstance(which, tuple):
        moments = [first + round(time / timeline.tick_s) for time in which]
    elif reader == "decord":
        return [round(i * (len(stamps) - 1) / max(which - 1, 1)) for i in range(which)]
    else:
        moments = [first + length * (2 * i + 1) // (2 * which) for i in range(which)]
    return list(map(int, np.searchsorted(stamps, moments, "right") - 1))


def every_frame(path: Path, timeline: Timeline, *, rough: bool = False) -> Iterator[av.VideoFrame]:
    """Those that are shown, in order, with the timeline's timestamps.

    `rough` is for thumbnails, of which several are made at once: it leaves out the deblocking,
    which is a fifth of the work, and passes over damage.
    """
    first, last = timeline.picture(0), timeline.picture(-1)
    entry, parameters = timeline.keyframe_before(first), timeline.parameters_for(first[0])
    final = int(timeline.pictures[:, 1].max())
    with packets_between(path, timeline, entry, final, parameters) as (stream, packets):
        decoder = decoder_of(stream, alpha=timeline.transparent)
        decoder.thread_type, decoder.thread_count = "AUTO", 1 if rough else 0
        if rough:
            decoder.options |= {"skip_loop_filter": "all"}
        run = (packet for number, packet in packets if number >= entry or number == parameters)
        for frame in decoded(decoder, run, forgiving=rough or timeline.forgiving):
            if frame.pts is not None and first[0] <= frame.pts <= last[0]:
                yield frame


def _pictures(
    path: Path, timeline: Timeline, wanted: list[Picture], pixels: int | None
) -> list[Image]:
    """Keyframe groups are decoded side by side, which keeps cores busier than FFmpeg's threads."""
    groups = defaultdict(list)
    for picture in wanted:
        groups[timeline.keyframe_before(picture)].append(picture)
    cores = os.cpu_count() or 1
    decoders = min(len(groups), cores, _MOST_DECODERS)
    shares = [list(chain(*islice(groups.values(), i, None, decoders))) for i in range(decoders)]
    with ThreadPoolExecutor(decoders) as pool:
        decode = partial(_decode, path, timeline, pixels, min(cores // decoders, _MOST_THREADS))
        found = ChainMap(*pool.map(decode, shares))
    return [found[stamp] for stamp, _ in wanted]


def _needed(timeline: Timeline, picture: Picture) -> Iterator[int]:
    """The numbers of the packets that it takes to show the picture."""
    around = [picture]
    if timeline.interlaced:
        place = bisect_left(timeline.pictures, picture, key=tuple)
        nearby = timeline.pictures[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
        around = [(stamp, number) for stamp, number in nearby.tolist()]
    yield from range(timeline.keyframe_before(around[0]), max(number for _, number in around) + 1)
    if parameters := timeline.parameters_for(picture[0]):
        yield parameters


def _decode(
    path: Path, timeline: Timeline, pixels: int | None, threads: int, wanted: list[Picture]
) -> dict[int, Image]:
    """A picture is scaled as soon as it is found, since hundreds at full size take gigabytes."""
    screen = timeline.screen(pixels)

    def shown(stamp: int, window: Window) -> Image:
        with file_faults():
            frame = deinterlaced(window, timeline.parity)
            return screen.show(frame, timeline.pixel_aspect_at(stamp))

    needed = {number for picture in wanted for number in _needed(timeline, picture)}
    opening = timeline.picture(0)
    parameters = timeline.parameters_for(opening[0])
    first, last = timeline.keyframe_before(opening), max(needed, default=0)
    # A decoder may drop a picture that the container lists, so its nearest neighbour stands in.
    misses = {stamp: _LONGEST_MISS_S / timeline.tick_s for stamp, _ in wanted}
    nearest: dict[int, Window] = {}
    found: dict[int, Image] = {}
    with packets_between(path, timeline, first, last, parameters) as (stream, read):
        decoder = decoder_of(stream, alpha=timeline.transparent)
        decoder.thread_type, decoder.thread_count = "AUTO", threads
        # In H.264, unlike HEVC, no picture at all is made from one that is marked so.
        skips = timeline.regular and decoder.name == "h264" and not timeline.interlaced

        def fed(run: Iterable[tuple[int, Packet]]) -> Iterator[Packet]:
            for _, packet in run:
                if skips:
                    decoder.skip_frame = "DEFAULT" if packet.pts in misses else "NONREF"
                yield packet

        for is_needed, run in groupby(read, lambda p: p[0] in needed):
            frames = decoded(decoder, fed(run), forgiving=timeline.forgiving) if is_needed else ()
            for window in _windows(frames, timeline):
                stamp = window.frame.pts
                for target, miss in misses.items():
                    if stamp is not None and abs(stamp - target) < miss:
                        misses[target], nearest[target] = abs(stamp - target), window
                if stamp is not None and stamp in nearest and not misses[stamp]:
                    found[stamp] = shown(stamp, nearest.pop(stamp))
    if len(found) + len(nearest) < len(misses):
        raise BadVideo(DAMAGED)
    return found | {stamp: shown(stamp, window) for stamp, window in nearest.items()}


def _windows(frames: Iterable[av.VideoFrame], timeline: Timeline) -> Iterator[Window]:
    """Neighbours take memory, so they are kept only where they will be used."""
    return windows(frames) if timeline.interlaced else (Window(None, f, None) for f in frames)


def _decord(path: Path, numbers: list[int], pixels: int | None) -> list[Image] | None:
    """None if it cannot read the file."""
    try:
        from decord import DECORDError, VideoReader
    except ImportError:
        raise UserError('reader = "decord" needs the package: pip install decord') from None
    try:
        images = list(map(fromarray, VideoReader(str(path)).get_batch(numbers).asnumpy()))
    except DECORDError, IndexError, RuntimeError:
        return None
    return [image.resize(fitted(*images[0].size, pixels)) for image in images]
