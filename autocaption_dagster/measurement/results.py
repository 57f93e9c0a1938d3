"""What is measured of a video. Places and distances are fractions of the picture's sides."""

from dataclasses import dataclass
from typing import Literal

Direction = Literal["left", "right", "up", "down"]
Edge = Literal["left", "right", "top", "bottom"]
Move = Literal[
    "still",
    "pan left",
    "pan right",
    "tilt up",
    "tilt down",
    "closer",
    "further",
    "shaky",
    "unknown",
    "roll",  # It is only ever possible, and never certain.
]
TRAVEL: tuple[Move, ...] = ("pan left", "pan right", "tilt up", "tilt down", "closer", "further")
OPPOSITE: dict[Direction, Direction] = {
    "left": "right",
    "right": "left",
    "up": "down",
    "down": "up",
}


@dataclass(frozen=True)
class Span:
    """What the camera does for a time. A dolly counts as a zoom, and a truck as a pan."""

    move: Move
    start_s: float
    end_s: float
    amount: float = 0.0  # How far it goes. For closer and further, the logarithm of the zoom.

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Box:
    time_s: float
    left: float
    top: float
    right: float
    bottom: float

    @property
    def sides(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


@dataclass(frozen=True)
class Leg:
    """A stretch of clear travel across the picture."""

    direction: Direction
    start_s: float
    end_s: float
    distance: float


@dataclass(frozen=True)
class Track:
    """A thing, for as long as it moves before a still camera."""

    boxes: tuple[Box, ...]
    legs: tuple[Leg, ...]  # In order of time. A thing that sways or turns in place has none.
    enters: Edge | None
    leaves: Edge | None

    @property
    def start_s(self) -> float:
        return self.boxes[0].time_s

    @property
    def end_s(self) -> float:
        return self.boxes[-1].time_s


@dataclass(frozen=True)
class Measurements:
    """The first four fields say what is so, and can confirm a claim. The rest can refute one."""

    duration_s: float
    camera: tuple[Span, ...]  # By start. They cover the video, and overlap where moves combine.
    cuts: tuple[float, ...]
    tracks: tuple[Track, ...]  # The most prominent first.
    possible: tuple[Span, ...]  # Wherever a move cannot be ruled out, however faint or doubtful.
    one_shot: bool  # There is no cut, and nothing that might be one or a dissolve.
    frozen: bool  # Nothing at all moves.
    untravelled: frozenset[Direction]  # The ways in which no thing goes.

    def spans(self, *moves: Move) -> list[Span]:
        return [span for span in self.camera if span.move in moves]

    def share(self, spans: list[Span]) -> float:
        """Of the video's length, counting overlaps once."""
        covered = reached = 0.0
        for span in sorted(spans, key=lambda span: span.start_s):
            covered += max(span.end_s - max(span.start_s, reached), 0)
            reached = max(reached, span.end_s)
        return covered / self.duration_s if self.duration_s else 0.0
