"""A video's timeline, from one pass over its packets."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.video.clock import (
    BROADCAST_FORMATS,
    NO_DTS,
    TIMING,
    Integers,
    steady_stamps,
)
from autocaption_dagster.video.container import DAMAGED, decoded, open_video, packets
from autocaption_dagster.video.display import Format, Orientation
from autocaption_dagster.video.interlace import declared_parity
from autocaption_dagster.video.limits import check_hours
from autocaption_dagster.video.seeking import restamped
from autocaption_dagster.video.survey import Survey
from autocaption_dagster.video.timeline import Landmark, Timeline
from autocaption_dagster.video.transparency import is_transparent, may_be_transparent

_LANDMARK_SPACING = 50  # Packets.


def scan(path: Path) -> Timeline:
    """Reads every timestamp, since a header's frame count and duration can be zero or wrong."""
    hidden: list[int] = []
    landmarks: list[Landmark] = []
    with open_video(path) as (container, stream):
        format_name, tick_s = container.format.name, float(stream.time_base or 0)
        _check_index(stream, path.stat().st_size, format_name.startswith("mov"))
        pixel_aspect, parity = float(stream.sample_aspect_ratio or 1), declared_parity(stream)
        survey = Survey(stream)
        timings = np.fromiter(_timings(container, stream, survey, hidden, landmarks), TIMING)
        survey.finish()
        if len(hidden) == len(timings) or not tick_s:
            raise BadVideo("the video stream has no pictures")
        alpha = may_be_transparent(stream, any(f.has_alpha for f in survey.formats.values()))
        regular = (
            format_name.startswith("mov")
            and stream.codec_context.name in ("h264", "hevc", "mpeg4")
            and stream.index == 0
            and pixel_aspect == 1
            and not hidden
            and not np.ptp(timings["duration"])
        )

    stamps = steady_stamps(timings, format_name, tick_s)
    listed = _in_order(stamps, np.delete(np.arange(len(stamps)), hidden))
    entry = min(survey.keyframes[:1] + survey.recovery_points[:1], default=0)
    pictures = listed[listed[:, 1] >= entry] if entry else listed
    formats, orientation = survey.formats, survey.orientation
    # Pictures that lead the keyframe, or follow a recovery point, may lack what they are made from.
    if not (entry in survey.keyframes and entry in formats and listed[0, 0] >= stamps[entry]):
        frame = _first_frame(path, stamps, entry)
        pictures = pictures[pictures[:, 0] >= (frame.pts or 0)]
        formats = formats or {entry: Format.of(frame, pixel_aspect)}
        orientation = orientation or Orientation.of(frame)
    if not (len(pictures) and orientation):
        raise BadVideo(DAMAGED)
    if len({format.pixel_aspect for format in formats.values()}) == 1:  # The container's overrules.
        formats = {n: replace(format, pixel_aspect=pixel_aspect) for n, format in formats.items()}

    (first, _), (last, number) = pictures[[0, -1]].tolist()
    last_length = int(timings["duration"][number]) or (last - first) // max(len(pictures) - 1, 1)
    needed = {
        "clock jumps": not np.array_equal(stamps, timings["pts"]),
        "late start": len(pictures) < len(listed),
        "recovery points": bool(survey.recovery_points),
    }
    return Timeline(
        stamps,
        pictures,
        _in_order(stamps, np.array(sorted({entry, *survey.keyframes}))),
        landmarks,
        first,
        last + max(last_length, 1),
        tick_s,
        [(int(stamps[n]), n) for n in formats],
        list(formats.values()),
        orientation,
        parity,
        alpha and is_transparent(path),
        format_name in BROADCAST_FORMATS or needed["clock jumps"],
        regular,
        tuple(name for name, so in needed.items() if so),
    )


def _check_index(stream: av.VideoStream, size: int, lists_every_packet: bool) -> None:
    entries = stream.index_entries
    if lists_every_packet and len(entries) and stream.time_base:
        check_hours(float((entries[-1].timestamp - entries[0].timestamp) * stream.time_base))
    if any(entry.pos + entry.size > size for entry in entries):
        raise BadVideo("the file is cut short: its index lists pictures past its end")


def _timings(
    container: InputContainer,
    stream: av.VideoStream,
    survey: Survey,
    hidden: list[int],
    landmarks: list[Landmark],
) -> Iterator[tuple[int, int, int, bool]]:
    """It fills `survey`, `hidden` and `landmarks` on the way."""
    tick_s, played, marked = float(stream.time_base or 0), 0, 0
    by_bytes = container.format.name in BROADCAST_FORMATS  # Few of their packets have a position.
    for number, (stamp, packet) in enumerate(packets(container, stream)):
        dts, duration, is_keyframe = packet.dts, packet.duration or 0, packet.is_keyframe
        yield stamp, NO_DTS if dts is None else dts, duration, is_keyframe
        played += duration
        if is_keyframe or number == 0:
            survey.add(number, packet)
        if (is_keyframe or by_bytes) and number - marked >= _LANDMARK_SPACING:
            check_hours(played * tick_s)
            if packet.pos is not None:
                landmarks.append(Landmark(marked := number, packet.pos, packet.size, stamp))
        if packet.is_discard:
            hidden.append(number)


def _in_order(stamps: Integers, numbers: Integers) -> Integers:
    """These packets as pictures, in display order."""
    numbers = numbers[np.argsort(stamps[numbers], kind="stable")]
    return np.column_stack([stamps[numbers], numbers])


def _first_frame(path: Path, stamps: Integers, entry: int) -> av.VideoFrame:
    with open_video(path) as (container, stream):
        following = (p for n, p in restamped(container.demux(stream), stamps) if n >= entry)
        for frame in decoded(stream.codec_context, following, forgiving=True):
            return frame
    raise BadVideo(DAMAGED)
