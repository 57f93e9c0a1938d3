"""Reading from the middle of a file, with each packet's number known all the same."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from autocaption_dagster.video.clock import BROADCAST_FORMATS, Integers
from autocaption_dagster.video.container import Packet, copy_of, open_video
from autocaption_dagster.video.timeline import Landmark, Timeline

type Numbered = Iterator[tuple[int, Packet]]


class Reading(NamedTuple):
    stream: av.VideoStream
    sound: av.AudioStream | None
    packets: Iterator[av.Packet[Any]]  # Of both streams.
    number: int  # Of the first of the video's.


def restamped(packets: Iterable[Packet], stamps: Integers, first: int = 0) -> Numbered:
    """Yields each packet with its number, and gives it the timestamp listed under that number."""
    filled = (packet for packet in packets if packet.size)
    for number, packet in zip(range(first, len(stamps)), filled, strict=False):
        packet.pts = stamps.item(number)
        yield number, packet


@contextmanager
def packets_between(
    path: Path, timeline: Timeline, first: int, last: int, also: int | None = None
) -> Iterator[tuple[av.VideoStream, Numbered]]:
    """The packets from `first` or before it to `last`, and an earlier one that `also` names."""
    with reading_from(path, timeline, first) as (stream, _, packets, number):
        earlier = []
        if also is not None and also < number:
            with packets_between(path, timeline, also, also) as (_, around):
                earlier = [(n, copy_of(packet)) for n, packet in around if n == also]
        numbered = restamped(packets, timeline.stamps, number)
        yield stream, chain(earlier, takewhile(lambda each: each[0] <= last, numbered))


@contextmanager
def reading_from(
    path: Path, timeline: Timeline, first: int, *, with_sound: bool = False
) -> Iterator[Reading]:
    """From packet `first` or before it: from the file's start, if a seek misses its landmark."""
    passed = bisect_right(timeline.landmarks, first, key=lambda landmark: landmark.number)
    for landmarks in (timeline.landmarks[max(passed - 2, 0) : passed], []):
        with open_video(path) as (container, stream):
            audible = (each for each in container.streams.audio if each.codec_context)
            sound = next(audible, None) if with_sound else None
            streams = [stream, sound] if sound else [stream]
            if len(landmarks) < 2:
                yield Reading(stream, sound, container.demux(*streams), 0)
                return
            if found := _sought(container, streams, *landmarks):
                yield Reading(stream, sound, found, landmarks[1].number)
                return


def _sought(
    container: InputContainer, streams: list[Any], before: Landmark, wanted: Landmark
) -> Iterator[av.Packet[Any]] | None:
    """It aims at the landmark before, since a seek may land late, or amid a packet."""
    with suppress(av.FFmpegError):
        if container.format.name in BROADCAST_FORMATS:  # Their clocks may restart.
            container.seek(before.position, unsupported_byte_offset=True)
        else:
            container.seek(before.stamp, stream=streams[0])
        packets = container.demux(*streams)
        for packet in packets:
            if packet.stream is not streams[0] or packet.pos is None:
                continue
            if (packet.pos, packet.size) == (wanted.position, wanted.size):
                return chain([packet], packets)
            if packet.pos > wanted.position:
                break
    return None
