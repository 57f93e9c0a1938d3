"""Rendered scenes whose facts are known."""

import math
from dataclasses import dataclass
from pathlib import Path
from random import Random

import av
from PIL import Image, ImageDraw

Fact = tuple[str, ...]

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 160, 50),
    "blue": (30, 70, 220),
    "yellow": (250, 220, 20),
    "orange": (255, 140, 0),
    "purple": (130, 40, 170),
    "pink": (255, 140, 190),
    "brown": (120, 70, 30),
}
BACKGROUNDS = {"white": (250, 250, 250), "black": (10, 10, 10), "gray": (140, 140, 140)}
PLACES = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1), "center": (0, 0)}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_THINGS, _SIZE, _FRAMES = 4, 384, 8


def _around(radii: list[float]) -> list[tuple[float, float]]:
    turn = 2 * math.pi / len(radii)
    return [(r * math.sin(i * turn), -r * math.cos(i * turn)) for i, r in enumerate(radii)]


def _heart(t: float) -> tuple[float, float]:
    y = 13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)
    return math.sin(t) ** 3, -y / 16


_ARM = [(-0.3, -1.0), (0.3, -1.0), (0.3, -0.3)]
OUTLINES = {
    "circle": _around(60 * [0.9]),
    "square": [(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)],
    "triangle": _around(3 * [1.1]),
    "star": _around(5 * [1.1, 0.45]),
    "heart": [_heart(i * math.pi / 30) for i in range(60)],
    "cross": [
        (c * x - s * y, s * x + c * y)
        for c, s in ((1, 0), (0, 1), (-1, 0), (0, -1))
        for x, y in _ARM
    ],
    "arrow": [(-1, -0.3), (0.1, -0.3), (0.1, -0.8), (1, 0), (0.1, 0.8), (0.1, 0.3), (-1, 0.3)],
}


@dataclass(frozen=True)
class Thing:
    kind: str
    colour: str
    place: str
    direction: str | None


@dataclass(frozen=True)
class Scene:
    """Four shapes in four places. One of them moves along its edge of the picture."""

    background: str
    things: list[Thing]

    @classmethod
    def from_seed(cls, seed: int) -> Scene:
        random = Random(seed)
        kinds, colours, places = (random.sample([*o], _THINGS) for o in (OUTLINES, COLOURS, PLACES))
        moving = random.choice([place for place in places if place != "center"])
        direction = random.choice(["up", "down"] if PLACES[moving][0] else ["left", "right"])
        things = [
            Thing(kind, colour, place, direction if place == moving else None)
            for kind, colour, place in zip(kinds, colours, places, strict=True)
        ]
        return cls(random.choice([*BACKGROUNDS]), things)

    @property
    def facts(self) -> set[Fact]:
        facts: set[Fact] = {("colour", "background", self.background)}
        for t in self.things:
            facts |= {("thing", t.kind), ("colour", t.kind, t.colour), ("place", t.kind, t.place)}
            facts |= {("motion", t.kind, t.direction)} if t.direction else set()
        return facts | {("hue", fact[2]) for fact in facts if fact[0] == "colour"}

    @property
    def caption(self) -> str:
        """True, but without the places and the motion."""
        *others, last = (
            f"{'an' if thing.colour == 'orange' else 'a'} {thing.colour} {thing.kind}"
            for thing in sorted(self.things, key=lambda thing: PLACES[thing.place])
        )
        shown = f"{', '.join(others)}, and {last}"
        return f"The video shows {shown}. The background is {self.background}."

    def render(self, file: Path) -> None:
        with av.open(file, "w") as container:
            stream = container.add_stream("libx264", 4, {"crf": "12", "threads": "1"})
            stream.codec_context.width = stream.codec_context.height = _SIZE
            for frame in range(_FRAMES):
                picture = self._picture(2 * frame / (_FRAMES - 1) - 1)
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode())

    def _picture(self, time: float) -> Image.Image:
        """`time` runs from -1 to 1."""
        picture = Image.new("RGB", (_SIZE, _SIZE), BACKGROUNDS[self.background])
        for thing in self.things:
            (x, y), (dx, dy) = PLACES[thing.place], DIRECTIONS.get(thing.direction or "", (0, 0))
            x, y = 0.5 + 0.34 * (x + dx * time), 0.5 + 0.34 * (y + dy * time)
            outline = [
                (_SIZE * (x + 0.1 * u), _SIZE * (y + 0.1 * v)) for u, v in OUTLINES[thing.kind]
            ]
            ImageDraw.Draw(picture).polygon(outline, COLOURS[thing.colour])
        return picture
