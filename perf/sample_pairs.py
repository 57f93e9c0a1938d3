"""Writes each video's frames above its preference pairs, with their sides hidden and shuffled.

The last line printed is the key: which of A and B is `chosen`, for each pair's number.
"""

import argparse
import random
from pathlib import Path
from textwrap import wrap

from sample_key_points import sheet

from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.pipeline import Pipeline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--threshold", type=float, default=0.8)
    options = parser.parse_args()

    pipeline, coin, key = Pipeline(options.home), random.Random(0), {}
    pairs = pipeline.query(f"FROM preference_pairs WHERE threshold = {options.threshold}").rows()
    find = pipeline.video_finder()
    options.out.mkdir(parents=True, exist_ok=True)
    for video_id, of_video in sorted(by_video(pairs).items()):
        lines = []
        for pair in sorted(of_video, key=lambda pair: pair["dimension"]):
            first, second = coin.sample(["chosen", "rejected"], 2)
            key[number := len(key) + 1] = "A" if first == "chosen" else "B"
            lines += [f"{number}. {pair['prompt']}", f"A: {pair[first]}", f"B: {pair[second]}"]
        wrapped = [part for line in lines for part in wrap(line, 180)]
        sheet(find(video_id), wrapped).save(options.out / f"{video_id[:6]}.png")
    print(key)


if __name__ == "__main__":
    main()
