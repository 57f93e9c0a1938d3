"""Measures `settle` on rendered camera moves: a window over stills from a folder of clips.

A claim passes only if it is confirmed, so an abstention on a true one costs recall.
"""

import argparse
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import av
import cv2
import numpy as np

from autocaption_dagster.cli.output import print_table
from autocaption_dagster.measurement import measure, settle
from autocaption_dagster.measurement.claims import read
from autocaption_dagster.measurement.flow import Picture
from autocaption_dagster.video.video import Video

WIDTH, HEIGHT = 480, 270
WINDOW = 0.55  # Of the still, at its widest.
# What a move adds to the window's centre, in windows, and to the logarithm of its size.
STEPS = {
    "pan left": (-1, 0, 0),
    "pan right": (1, 0, 0),
    "tilt up": (0, -1, 0),
    "tilt down": (0, 1, 0),
    "closer": (0, 0, -1),
    "further": (0, 0, 1),
}
EXTRAS = ("plain", "banner", "overlays", "subject", "banner and subject")


@dataclass(frozen=True)
class Script:
    moves: tuple[str, ...]  # One after the other.
    cut: bool  # Between the two moves.
    extra: str


def draw_script(random: Random) -> Script:
    one, other = random.sample([*STEPS, "still"], 2)
    moves, cut = random.choices(
        [
            (("still",), False),
            (("shaky",), False),
            ((random.choice(list(STEPS)),), False),
            ((one, other), False),
            ((one, random.choice([other, "still"])), True),
        ],
        weights=[2, 1, 4, 2, 1.5],
    )[0]
    return Script(moves, cut, random.choice(EXTRAS))


def windows(move: str, count: int, random: Random) -> Picture:
    """The window's offset in each frame, from where the move starts."""
    along = np.linspace(0, 1, count)
    if move == "shaky":
        noise = np.random.default_rng(random.getrandbits(32)).normal(size=(count, 2))
        smooth = cv2.GaussianBlur(noise, (1, 7), 1.5)
        return np.column_stack([smooth * random.uniform(0.01, 0.03), 0 * along])
    if random.random() < 0.5:
        along = along**2 * (3 - 2 * along)  # It eases in and out.
    most = 0.35 if move in ("closer", "further") else 0.7
    amount = np.exp(random.uniform(np.log(0.1), np.log(most)))
    return np.outer(along * amount, STEPS.get(move, (0, 0, 0)))


def film(still: Picture, path: Picture) -> Iterator[Picture]:
    sizes = WINDOW * np.exp(path[:, 2] - path[:, 2].max())
    centres = 0.5 + WINDOW * (path[:, :2] - (path[:, :2].min(0) + path[:, :2].max(0)) / 2)
    high, wide = still.shape[:2]
    full = min(wide / WIDTH, high / HEIGHT)
    for (x, y), scale in zip(centres, sizes * full, strict=True):
        x, y = wide / 2 + (x - 0.5) * full * WIDTH, high / 2 + (y - 0.5) * full * HEIGHT
        matrix = np.array([[scale, 0, x - scale * WIDTH / 2], [0, scale, y - scale * HEIGHT / 2]])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        yield cv2.warpAffine(still, matrix, (WIDTH, HEIGHT), flags=flags)


def decorate(pictures: list[Picture], extra: str, texture: Picture, random: Random) -> None:
    def write(picture: Picture, text: str, x: int, y: int) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)

    texture = cv2.resize(texture, (WIDTH, HEIGHT))
    axes = round(WIDTH * random.uniform(0.08, 0.25)), round(HEIGHT * random.uniform(0.2, 0.45))
    ends = random.sample([-axes[0], WIDTH + axes[0]], 2)
    top = round(HEIGHT * random.uniform(0.72, 0.85))
    for picture, x in zip(pictures, np.linspace(*ends, len(pictures)).astype(int), strict=True):
        if "subject" in extra:
            mask = np.zeros((HEIGHT, WIDTH), np.uint8)
            cv2.ellipse(mask, (int(x), HEIGHT * 11 // 20), axes, 0, 0, 360, 1, -1)
            picture[mask > 0] = np.roll(texture, x - WIDTH // 2, axis=1)[mask > 0]
        if "banner" in extra:
            picture[top:] = 20, 40, 120
            for y in range(top + 20, HEIGHT, 24):
                write(picture, "BREAKING NEWS: markets open 0.4% higher today", 4, y)
        if extra == "overlays":
            write(picture, "REC 1080p", 8, 24)
            write(picture, "CHANNEL 7", WIDTH - 130, 24)
            write(picture, "We should have turned back there.", 50, HEIGHT - 30)


def render(script: Script, stills: list[Picture], random: Random, file: Path) -> Video:
    rate, (first, second, texture) = random.choice([15, 24, 25, 30]), random.sample(stills, 3)
    seconds = [random.uniform(3, 6) / len(script.moves) ** 0.6 for _ in script.moves]
    paths = [
        windows(m, round(s * rate), random) for m, s in zip(script.moves, seconds, strict=True)
    ]
    if script.cut:
        pictures = [*film(first, paths[0]), *film(second, paths[1])]
    else:
        pictures = list(film(first, np.vstack([paths[0], *(paths[0][-1] + p for p in paths[1:])])))
    decorate(pictures, script.extra, texture, random)
    with av.open(str(file), "w") as container:
        options = {"threads": "1", "preset": "veryfast", "crf": str(random.randint(20, 28))}
        stream = container.add_stream("libx264", rate, options)
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return Video.from_file(file)


def claims(
    script: Script, words: dict[str, Any], random: Random
) -> Iterator[tuple[str, str, bool]]:
    """Each claim's kind, text and truth."""

    def say(kind: str, *moves: str) -> str:
        does = [random.choice(words["does"][move]) for move in moves]
        return str(random.choice(words[kind])).format(
            **dict(zip(("does", "next"), does, strict=False))
        )

    moves = script.moves
    made, others = [m for m in moves if m in STEPS], [m for m in STEPS if m not in moves]
    still = set(moves) == {"still"}
    if not (still and script.cut):  # People would differ on two still shots.
        yield "still", say("still"), still
        yield "moving", say("moving"), not still
    yield "shaky", say("shaky"), "shaky" in moves
    yield "cuts", say("cut"), script.cut
    yield "cuts", say("one_shot"), not script.cut
    yield "direction", say("moves", random.choice(others)), False
    if "shaky" not in moves:
        yield "negation", random.choice(words["never"][random.choice(others)]), True
    for move in made:
        yield "direction", say("moves", move), True
        yield "negation", random.choice(words["never"][move]), False
        yield "throughout", say("always", move), len(moves) == 1
        yield "half true", say("half_true", move), False
    if len(set(moves)) == 2:
        yield "order", say("order", *moves), True
        yield "order", say("order", *reversed(moves)), False


def figures(results: list[tuple[bool, bool | None]]) -> list[str]:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.3f} ({part}/{whole})" if whole else "none"

    count, true = results.count, sum(label for label, _ in results)
    right = count((True, True))
    return [
        share(right, right + count((False, True))),
        share(right, true),
        share(count((False, False)), len(results) - true),
        share(count((True, False)), true),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="folders of three or more clips")
    parser.add_argument("--wordings", choices=["develop", "second", "final"], default="develop")
    parser.add_argument("--count", type=int, default=100, help="how many videos to render")
    parser.add_argument("--misses", action="store_true", help="print each claim that is missed")
    options = parser.parse_args()
    cv2.setNumThreads(1)

    wordings = tomllib.loads(Path(__file__).with_name("camera_wordings.toml").read_text())
    files = sorted(file for folder in options.clips for file in folder.glob("*.mp4"))
    stills = [np.asarray(Video.from_file(file).frames(1).images[0]) for file in files]
    results, seconds = defaultdict(list), 0.0
    with TemporaryDirectory() as folder:
        for number in range(options.count):
            random = Random(f"{options.wordings} {number}")  # So each set has videos of its own.
            script = draw_script(random)
            video = render(script, stills, random, Path(folder) / "move.mp4")
            started = perf_counter()
            measured = measure(video)
            seconds += perf_counter() - started
            for kind, text, label in claims(script, wordings[options.wordings], random):
                verdict = settle(text, measured)
                wording = "wording: read" if read(text).whole else "wording: not all read"
                for group in ("all", f"claim: {kind}", f"video: {script.extra}", wording):
                    results[group].append((label, verdict))
                if options.misses and verdict is not label and (label or verdict):
                    print(number, script, text, label, verdict, sep=" | ")
    rows = [[group, *figures(results[group])] for group in sorted(results)]
    print_table(["", "precision", "recall", "false refuted", "true refuted"], rows)
    print(f"{seconds / options.count:.2f} s a video")


if __name__ == "__main__":
    main()
