"""Frames by timestamp, upright and in their displayed shape."""

import os
from bisect import bisect_right
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from math import ceil
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL.Image import Image, fromarray

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.video.container import MOST_PIXELS, open_video
from autocaption_dagster.video.frames import Frames, Reader

_LONGEST_MISS_S = 0.5
_MOST_DECODERS = _MOST_THREADS = 4
Picture = tuple[int, int]  # Its timestamp, and its packet's number in the file.


@dataclass(frozen=True)
class _Timeline:
    """Pictures in display order."""

    pictures: list[Picture]
    keyframes: list[Picture]
    end: int
    tick_s: float
    pixel_aspect: float
    plain: bool  # Of the kind that decord reads correctly.

    def keyframe_before(self, picture: Picture) -> int:
        """Its packet's number."""
        return self.keyframes[max(bisect_right(self.keyframes, picture) - 1, 0)][1]


def sample_frames(
    path: Path,
    count: int,
    pixels: int | None = None,
    reader: Reader = "pyav",
    longest_s: float | None = None,
) -> Frames:
    """The pictures on screen in the middle of each of `count` equal spans of the video.

    With decord they are the papers': evenly spaced by number, from the first to the last.
    """
    timeline = _scan(path)
    stamps = [stamp for stamp, _ in timeline.pictures]
    first, length = stamps[0], timeline.end - stamps[0]
    if longest_s and length * timeline.tick_s > longest_s:
        raise BadVideo(
            f"it is longer than limits.seconds ({longest_s:g}), so a few frames cannot show it; "
            "split it with `autocaption cut`"
        )
    numbers = [
        round(i * (len(stamps) - 1) / max(count - 1, 1))
        if reader == "decord"
        else bisect_right(stamps, first + length * (2 * i + 1) // (2 * count)) - 1
        for i in range(count)
    ]
    wanted = [timeline.pictures[number] for number in numbers]
    if reader == "decord" and timeline.plain:
        images = _decord(path, numbers, pixels)
    else:
        images = _pictures(path, timeline, wanted, pixels)
    times = [(stamp - first) * timeline.tick_s for stamp, _ in wanted]
    return Frames(images, times, length * timeline.tick_s)


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[int, Any]]:
    """Yields each packet with its timestamp, which AVI and MPEG streams may leave out."""
    following = 0
    for packet in container.demux(stream):
        if packet.size:
            stamp = next(t for t in (packet.pts, packet.dts, following) if t is not None)
            following = stamp + (packet.duration or 1)
            yield stamp, packet


def _scan(path: Path) -> _Timeline:
    """Reads every timestamp, since a header's frame count and duration can be zero or wrong."""
    pictures, keyframes, lengths = [], [], {}
    with open_video(path) as (container, stream):
        size = path.stat().st_size
        if any(entry.pos + entry.size > size for entry in stream.index_entries):
            raise BadVideo("the file is cut short: its index lists pictures past its end")
        for number, (stamp, packet) in enumerate(packets(container, stream)):
            if packet.is_keyframe or number == 0:
                keyframes.append((stamp, number))
            if not packet.is_discard:
                pictures.append((stamp, number))
                lengths[stamp] = packet.duration
        if not pictures or not stream.time_base:
            raise BadVideo("the video stream has no pictures")
        tick_s, pixel_aspect = float(stream.time_base), float(stream.sample_aspect_ratio or 1)
        plain = (
            container.format.name.startswith("mov")
            and stream.codec_context.name in ("h264", "hevc", "mpeg4")
            and stream.index == 0
            and pixel_aspect == 1
            and len(pictures) == number + 1
            and len(set(lengths.values())) == 1
        )
    pictures.sort()
    first, last = pictures[0][0], pictures[-1][0]
    last_length = lengths[last] or (last - first) // max(len(pictures) - 1, 1) or 1
    return _Timeline(pictures, sorted(keyframes), last + last_length, tick_s, pixel_aspect, plain)


def _pictures(
    path: Path, timeline: _Timeline, wanted: list[Picture], pixels: int | None
) -> list[Image]:
    """Keyframe groups are decoded side by side, which keeps cores busier than FFmpeg's threads."""
    groups = defaultdict(list)
    for picture in wanted:
        groups[timeline.keyframe_before(picture)].append(picture)
    cores = os.cpu_count() or 1
    decoders = min(len(groups), cores, _MOST_DECODERS)
    shares = [dict(islice(groups.items(), i, None, decoders)) for i in range(decoders)]
    with ThreadPoolExecutor(decoders) as pool:
        decode = partial(_decode, path, timeline, min(cores // decoders, _MOST_THREADS))
        found = ChainMap(*pool.map(decode, shares))
        frames = [found[stamp] for stamp, _ in wanted]
        # All take the first frame's size, since a stream may change its resolution on the way.
        size = _fitted(frames[0].width * timeline.pixel_aspect, frames[0].height, pixels)
        step = ceil(len(frames) / decoders)
        runs = [frames[start : start + step] for start in range(0, len(frames), step)]
        return list(chain(*pool.map(partial(_as_displayed, size), runs)))


def _decode(
    path: Path, timeline: _Timeline, threads: int, groups: dict[int, list[Picture]]
) -> dict[int, av.VideoFrame]:
    """Reads only the packets from each group's keyframe up to its last wanted picture."""
    needed = {n for start, own in groups.items() for n in range(start, max(p[1] for p in own) + 1)}
    last = max(needed, default=0)
    # A decoder may drop a picture that the container lists, so its nearest neighbour stands in.
    misses = {stamp: _LONGEST_MISS_S / timeline.tick_s for stamp, _ in chain(*groups.values())}
    nearest: dict[int, av.VideoFrame] = {}
    with open_video(path) as (container, stream):
        decoder = stream.codec_context
        decoder.thread_type, decoder.thread_count = "AUTO", threads
        for number, (stamp, packet) in enumerate(packets(container, stream)):
            if number > last:
                break
            if number not in needed:
                continue
            packet.pts = stamp
            # In H.264, unlike HEVC, no picture at all is made from one marked so.
            if timeline.plain and decoder.name == "h264":
                decoder.skip_frame = "DEFAULT" if stamp in misses else "NONREF"
            decoded = decoder.decode(packet)
            if number + 1 not in needed:
                decoded += decoder.decode(None)
                decoder.flush_buffers()
            for frame in decoded:
                for target, miss in misses.items():
                    if frame.pts is not None and abs(frame.pts - target) < miss:
                        misses[target], nearest[target] = abs(frame.pts - target), frame
    if len(nearest) < len(misses):
        raise BadVideo("the video is damaged: some of its pictures cannot be decoded")
    return nearest


def _as_displayed(size: tuple[int, int], frames: list[av.VideoFrame]) -> list[Image]:
    scale = partial(VideoReformatter().reformat, interpolation="BICUBIC", threads=1)
    return [
        fromarray(scale(frame, *size, "rgb24").to_ndarray()).rotate(frame.rotation, expand=True)
        for frame in frames
    ]


def _fitted(width: float, height: float, pixels: int | None) -> tuple[int, int]:
    scale = min(1, ((pixels or MOST_PIXELS) / (width * height)) ** 0.5)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _decord(path: Path, numbers: list[int], pixels: int | None) -> list[Image]:
    try:
        from decord import VideoReader
    except ImportError:
        raise UserError('reader = "decord" needs the package: pip install decord') from None
    images = list(map(fromarray, VideoReader(str(path)).get_batch(numbers).asnumpy()))
    return [image.resize(_fitted(*images[0].size, pixels)) for image in images]
