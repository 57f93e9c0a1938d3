"""What a video holds, from one pass over its packets."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from pathlib import Path

import av

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.video.clock import BROADCAST_FORMATS, Timing, steady_stamps
from autocaption_dagster.video.colour import HDR, WIDE_GAMUTS
from autocaption_dagster.video.container import DAMAGED, decoded, open_video, packets, restamped
from autocaption_dagster.video.display import KNOWN_MATRICES, Format, Orientation, Screen
from autocaption_dagster.video.interlace import declared_parity
from autocaption_dagster.video.survey import Survey
from autocaption_dagster.video.transparency import is_transparent, may_be_transparent

Picture = tuple[int, int]  # Its timestamp, and its packet's number in the file.


@dataclass(frozen=True)
class Timeline:
    stamps: list[int]  # Of every packet, in the file's order, on a clock that never jumps.
    pictures: list[Picture]  # Those that are shown, in display order.
    keyframes: list[Picture]
    end: int
    tick_s: float
    parts: list[Picture]  # The keyframes at which the format may change.
    formats: list[Format]  # Of each part.
    orientation: Orientation
    parity: str | None
    transparent: bool
    forgiving: bool  # Whether undecodable packets are usual: in broadcasts, and at joins.
    regular: bool  # An MP4 at a steady rate, with nothing hidden.
    stream_corrections: tuple[str, ...]

    @property
    def start(self) -> int:
        return self.pictures[0][0]

    @property
    def duration_s(self) -> float:
        return (self.end - self.start) * self.tick_s

    @property
    def interlaced(self) -> bool:
        return bool(self.parity) or any(format.interlaced for format in self.formats)

    @property
    def corrections(self) -> tuple[str, ...]:
        formats = self.formats
        needed = {
            "mirrored": self.orientation.mirrored,
            "tone-mapped": any(f.transfer in HDR for f in formats),
            "wide gamut": any(
                f.primaries in WIDE_GAMUTS and f.transfer not in HDR for f in formats
            ),
            "unknown colours": any(f.matrix not in KNOWN_MATRICES for f in formats),
            "deinterlaced": self.interlaced,
            "transparency": self.transparent,
            "size changes": len({(f.width, f.height, f.pixel_aspect) for f in formats}) > 1,
        }
        return (*(name for name, so in needed.items() if so), *self.stream_corrections)

    def screen(self, pixels: int | None = None) -> Screen:
        return Screen(self.formats[0], self.orientation, self.transparent, pixels)

    def keyframe_before(self, picture: Picture) -> int:
        """Its packet's number."""
        return self.keyframes[max(bisect_right(self.keyframes, picture) - 1, 0)][1]

    def part_at(self, stamp: int) -> int:
        return max(bisect_right(self.parts, stamp, key=lambda part: part[0]) - 1, 0)

    def pixel_aspect_at(self, stamp: int) -> float:
        return self.formats[self.part_at(stamp)].pixel_aspect


def scan(path: Path) -> Timeline:
    """Reads every timestamp, since a header's frame count and duration can be zero or wrong."""
    timings, hidden = [], set()
    with open_video(path) as (container, stream):
        size, format_name = path.stat().st_size, container.format.name
        if any(entry.pos + entry.size > size for entry in stream.index_entries):
            raise BadVideo("the file is cut short: its index lists pictures past its end")
        pixel_aspect, parity = float(stream.sample_aspect_ratio or 1), declared_parity(stream)
        survey = Survey(stream)
        for number, (stamp, packet) in enumerate(packets(container, stream)):
            timings.append(Timing(stamp, packet.dts, packet.duration or 0, packet.is_keyframe))
            if packet.is_keyframe or number == 0:
                survey.add(number, packet)
            if packet.is_discard:
                hidden.add(number)
        survey.finish()
        if len(hidden) == len(timings) or not stream.time_base:
            raise BadVideo("the video stream has no pictures")
        tick_s = float(stream.time_base)
        alpha = may_be_transparent(stream, any(f.has_alpha for f in survey.formats.values()))
        regular = (
            format_name.startswith("mov")
            and stream.codec_context.name in ("h264", "hevc", "mpeg4")
            and stream.index == 0
            and pixel_aspect == 1
            and not hidden
            and len({timing.duration for timing in timings}) == 1
        )

    stamps = steady_stamps(timings, format_name, tick_s)
    listed = sorted((stamp, n) for n, stamp in enumerate(stamps) if n not in hidden)
    entry = min(survey.keyframes[:1] + survey.recovery_points[:1], default=0)
    pictures = [picture for picture in listed if picture[1] >= entry]
    formats, orientation = survey.formats, survey.orientation
    # Pictures that lead the keyframe, or follow a recovery point, may lack what they are made from.
    if not (entry in survey.keyframes and entry in formats and listed[0][0] >= stamps[entry]):
        frame = _first_frame(path, stamps, entry)
        pictures = [picture for picture in pictures if picture[0] >= (frame.pts or 0)]
        formats = formats or {entry: Format.of(frame, pixel_aspect)}
        orientation = orientation or Orientation.of(frame)
    if not (pictures and orientation):
        raise BadVideo(DAMAGED)
    if len({format.pixel_aspect for format in formats.values()}) == 1:  # The container's overrules.
        formats = {n: replace(format, pixel_aspect=pixel_aspect) for n, format in formats.items()}

    (first, _), (last, number) = pictures[0], pictures[-1]
    last_length = timings[number].duration or (last - first) // max(len(pictures) - 1, 1)
    needed = {
        "clock jumps": stamps != [timing.pts for timing in timings],
        "late start": len(pictures) < len(listed),
        "recovery points": bool(survey.recovery_points),
    }
    return Timeline(
        stamps,
        pictures,
        sorted((stamps[n], n) for n in {entry, *survey.keyframes}),
        last + max(last_length, 1),
        tick_s,
        [(stamps[n], n) for n in formats],
        list(formats.values()),
        orientation,
        parity,
        alpha and is_transparent(path),
        format_name in BROADCAST_FORMATS or needed["clock jumps"],
        regular,
        tuple(name for name, so in needed.items() if so),
    )


def _first_frame(path: Path, stamps: list[int], entry: int) -> av.VideoFrame:
    with open_video(path) as (container, stream):
        following = (p for n, p in restamped(container, stream, stamps) if n >= entry)
        for frame in decoded(stream.codec_context, following, forgiving=True):
            return frame
    raise BadVideo(DAMAGED)
