from functools import cache

import av
import cv2
import numpy as np
import pytest

from autocaption_dagster.video.video import Video

WIDTH, HEIGHT, FRAMES = 192, 128, 30


@cache
def texture(seed):
    blotches = np.random.default_rng(seed).integers(0, 255, (12, 18, 3), np.uint8)
    grain = np.random.default_rng(seed).integers(0, 255, (96, 144, 3), np.uint8)
    return sum(cv2.resize(layer, (3 * WIDTH, 3 * HEIGHT)) // 2 for layer in (blotches, grain))


class Studio:
    """Films of three seconds. `t` goes from 0 to 1, and places are fractions of the picture."""

    def __init__(self, folder):
        self._folder = folder

    def view(self, x=0.0, y=0.0, zoom=1.0, wall=0):
        matrix = np.array(
            [
                [1 / zoom, 0, WIDTH * (1.5 + x - 0.5 / zoom)],
                [0, 1 / zoom, HEIGHT * (1.5 + y - 0.5 / zoom)],
            ]
        )
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return cv2.warpAffine(texture(wall), matrix, (WIDTH, HEIGHT), flags=flags)

    def thing(self, picture, x, y=0.5, size=0.2, degrees=0):
        centre = WIDTH * x, HEIGHT * y
        matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)
        side = round(size * WIDTH)
        matrix[:, 2] = centre - matrix[:, :2] @ (side / 2, side / 2)
        patch = texture(9)[:side, :side] // (1, 3, 3)
        mask = cv2.warpAffine(np.ones((side, side), np.uint8), matrix, (WIDTH, HEIGHT)) > 0
        picture[mask] = cv2.warpAffine(patch.astype(np.uint8), matrix, (WIDTH, HEIGHT))[mask]
        return picture

    def film(self, picture_at, frames=FRAMES):
        path = self._folder / f"{len(list(self._folder.iterdir()))}.mp4"
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", 10, {"threads": "1", "crf": "18"})
            stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
            for t in np.linspace(0, 1, frames):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture_at(t))))
            container.mux(stream.encode())
        return Video.from_file(path)


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("films"))
