"""A few of a video's frames side by side, for the report."""

from math import ceil
from pathlib import Path

from PIL import Image

from autocaption_dagster.files import replacing
from autocaption_dagster.video.frames import Frames

FRAMES = 4
_LONGEST_SIDE = 400


def write_strip(frames: Frames, file: Path) -> None:
    size = frames.images[0].size
    width, height = (ceil(side * min(1, _LONGEST_SIDE / max(size))) for side in size)
    strip = Image.new("RGB", (width * len(frames.images), height))
    for number, image in enumerate(frames.images):
        strip.paste(image.resize((width, height), reducing_gap=1), (number * width, 0))
    with replacing(file) as draft:
        strip.save(draft, "JPEG", quality=80)
