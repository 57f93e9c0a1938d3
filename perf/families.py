"""Times the search for near-copies among made-up videos, less the decoding.

python perf/families.py 2500 20000 [--one-camera]

Every tenth video is a mirrored, noisy copy of the one before it.
"""

import argparse
import json
import resource
import time
from functools import partial

import cv2
import numpy as np

from autocaption_dagster.footage.copies import join_copies
from autocaption_dagster.footage.disjoint_sets import DisjointSets
from autocaption_dagster.footage.hashes import hashes_of
from autocaption_dagster.footage.signature import Signature
from autocaption_dagster.footage.thumbnails import SIDE, Array

FRAMES = 8


def texture(seed: int) -> Array:
    coarse = np.random.default_rng(seed).uniform(-1, 1, (12, 12))
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def thumbnails(number: int, one_camera: bool) -> Array:
    """A scene, with a fainter pattern that moves across it."""
    if number % 10 == 9:
        noise = np.random.default_rng(number).normal(0, 8, (FRAMES, SIDE, SIDE))
        copy = thumbnails(number - 1, one_camera)[..., ::-1] + noise
        return copy.clip(0, 255).astype(np.uint8)
    scene, moving = texture(0 if one_camera else 2 * number), texture(2 * number + 1)
    frames = [128 + 60 * scene + 25 * np.roll(moving, shift, 1) for shift in range(FRAMES)]
    return np.stack(frames).clip(0, 255).astype(np.uint8)


def signature(hashes: dict[str, Array], one_camera: bool, video: str) -> Signature:
    pictures, times = thumbnails(int(video), one_camera), np.arange(FRAMES) / 4
    return Signature(FRAMES / 4, 640, 360, None, 1, 1, 0, times, pictures, hashes[video])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--one-camera", action="store_true", help="All show the same scene.")
    options, hashes = parser.parse_args(), {}
    signature_of = partial(signature, hashes, options.one_camera)
    for size in sorted(options.sizes):
        for number in range(len(hashes), size):
            hashes[str(number)] = hashes_of(thumbnails(number, options.one_camera), 16 / 9)
        sets, started = DisjointSets([]), time.process_time()
        join_copies(sets, {}, hashes, signature_of)
        all_s, old = time.process_time() - started, dict(hashes)
        new = dict([old.popitem()])
        started = time.process_time()
        join_copies(DisjointSets([]), old, new, signature_of)
        found = sum(sets.root(str(n)) == sets.root(str(n - 1)) for n in range(9, size, 10))
        figures = {
            "videos": size,
            "cpu_ms_a_video": round(1000 * all_s / size, 2),
            "cpu_s_for_one_more": round(time.process_time() - started, 2),
            "copies_found": f"{found} of {size // 10}",
            "false_joins": size - found - len(set(map(sets.root, hashes))),
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
