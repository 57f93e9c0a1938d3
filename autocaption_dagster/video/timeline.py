"""What a video holds, and when."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple, Self

from autocaption_dagster.video.clock import Integers
from autocaption_dagster.video.colour import HDR, WIDE_GAMUTS
from autocaption_dagster.video.display import KNOWN_MATRICES, Format, Orientation, Screen
from autocaption_dagster.video.frames import Span

Picture = tuple[int, int]  # Its timestamp, and its packet's number in the file.
ROUNDING_S = 0.0006  # A span is stated in whole milliseconds, which pictures do not keep to.
_STAMP = itemgetter(0)


class Landmark(NamedTuple):
    """A packet that can be sought, and be known again when it is read."""

    number: int
    position: int
    size: int
    stamp: int  # On the file's own clock.


@dataclass(frozen=True)
class Timeline:
    """Of a whole file or of a span of it. Packets are numbered from the file's start in both."""

    stamps: Integers  # Of every packet, in the file's order, on a clock that never jumps.
    pictures: Integers  # A `Picture` in each row: those that are shown, in display order.
    keyframes: Integers  # Likewise.
    landmarks: list[Landmark]
    start: int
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
    is_span: bool = False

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

    def within(self, span: Span) -> Self:
        """From the picture that is on screen at the span's start."""
        start, end = (self.start + seconds / self.tick_s for seconds in span)
        slack = ROUNDING_S / self.tick_s
        first = max(bisect_right(self.pictures, start + slack, key=_STAMP) - 1, 0)
        after = max(bisect_left(self.pictures, end - slack, key=_STAMP), first + 1)
        pictures = self.pictures[first:after]
        parts = slice(self.part_at(pictures[0, 0]), self.part_at(pictures[-1, 0]) + 1)
        return replace(
            self,
            pictures=pictures,
            start=max(round(start), int(pictures[0, 0])),
            end=max(round(end), int(pictures[-1, 0]) + 1),
            parts=self.parts[parts],
            formats=self.formats[parts],
            is_span=True,
        )

    def seconds(self, stamp: int) -> float:
        """From the start, at which a picture that is on screen already begins too."""
        return max(stamp - self.start, 0) * self.tick_s

    def picture(self, place: int) -> Picture:
        stamp, number = self.pictures[place].tolist()
        return stamp, number

    def keyframe_before(self, picture: Picture) -> int:
        """Its packet's number."""
        return int(self.keyframes[max(bisect_right(self.keyframes, picture, key=tuple) - 1, 0), 1])

    def parameters_for(self, stamp: int) -> int | None:
        """The packet that begins a later part, since new parameters may be given only once."""
        _, number = self.parts[self.part_at(stamp)]
        return number if number > self.keyframes[0, 1] else None

    def part_at(self, stamp: int) -> int:
        return max(bisect_right(self.parts, stamp, key=_STAMP) - 1, 0)

    def pixel_aspect_at(self, stamp: int) -> float:
        return self.formats[self.part_at(stamp)].pixel_aspect
