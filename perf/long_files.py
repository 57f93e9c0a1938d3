"""Takes in a long 720p recording, beside PySceneDetect detecting and splitting it. It needs ffmpeg.

python perf/long_files.py [--minutes 60] [--scratch DIR] [--no-baseline]

The recording repeats two minutes of the sample clips. A sixth of it shows if memory grows.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import autocaption_dagster
from autocaption_dagster.pipeline.pipeline import Pipeline

SAMPLES = sorted((Path(autocaption_dagster.__file__).parent / "samples").glob("*.mp4"))
BIN = Path(sys.executable).parent
SHOT_S = 15
FIT = "scale=1280:720:force_original_aspect_ratio=increase,crop=1280:720,setsar=1,fps=25"
# Its default back end, detector and split, which unlike
# `--copy` cuts at the right picture. It scales the pictures down by itself.
DETECT = """
import pickle, sys
from scenedetect import detect, AdaptiveDetector
scenes = detect(sys.argv[1], AdaptiveDetector(), start_in_scene=True)
edges = [(start.frame_num, end.frame_num) for start, end in scenes]
open(sys.argv[2], "wb").write(pickle.dumps(edges))
"""
SPLIT = """
import pickle, sys
from scenedetect import FrameTimecode, split_video_ffmpeg
edges = pickle.loads(open(sys.argv[2], "rb").read())
scenes = [[FrameTimecode(edge, 25.0) for edge in scene] for scene in edges]
sys.exit(split_video_ffmpeg(sys.argv[1], scenes, output_dir=sys.argv[3]))
"""


def ffmpeg(*words: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def loop_in(scratch: Path) -> Path:
    """Each sample plays forwards and backwards for a shot, and then again upside down."""
    if (loop := scratch / "loop.mp4").exists():
        return loop
    bounce = "split[f][r];[r]reverse[b];[f][b]concat,loop=-1:1000,setpts=N/FRAME_RATE/TB"
    shots = []
    for number, (turn, sample) in enumerate(product(["null", "vflip"], SAMPLES)):
        shots.append(f"file shot{number}.mp4\n")
        filters = ["-filter_complex", f"{turn},{bounce},{FIT}", "-t", SHOT_S]
        encoder = ["-an", "-c:v", "libx264", "-preset", "veryfast", "-crf", 20]
        ffmpeg("-i", sample, *filters, *encoder, scratch / f"shot{number}.mp4")
    (scratch / "shots.txt").write_text("".join(shots))
    ffmpeg("-f", "concat", "-i", scratch / "shots.txt", "-c", "copy", loop)
    return loop


def recording(loop: Path, minutes: float, folder: Path) -> Path:
    folder.mkdir()
    file = folder / "recording.mp4"
    ffmpeg("-stream_loop", -1, "-i", loop, "-t", minutes * 60, "-c", "copy", file)
    return file


def measured(*command: object) -> dict[str, float]:
    """The memory is the peak of the sum over its processes."""
    used, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    now = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "wall_s": round(time.perf_counter() - started, 1),
        "cpu_s": round(now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime, 1),
        "peak_mb": round(peak / 1e6),
        "load": round(os.getloadavg()[0], 1),
    }


def taken_in(file: Path) -> dict[str, float]:
    home = file.parent.with_name(f"{file.parent.name}-home")
    figures = measured(
        BIN / "autocaption", "run", file.parent, "--until=raw_videos", "--home", home
    )
    [(clips,)] = (
        Pipeline(home).query("SELECT count(*) FROM raw_videos WHERE status = 'ok'").values()
    )
    return figures | {"clips": clips}


def shown(name: str, figures: dict[str, float]) -> dict[str, float]:
    print(json.dumps({"what": name} | figures), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--scratch", type=Path, help="Keeps the encoded minutes for the next time.")
    parser.add_argument("--no-baseline", action="store_true", help="It takes most of the time.")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.scratch) as name:
        work = Path(name)
        loop = loop_in(options.scratch or work)
        file = recording(loop, options.minutes, work / "long")
        ours = shown("autocaption", taken_in(file))
        sixth = recording(loop, options.minutes / 6, work / "short")
        shown("autocaption, a sixth", taken_in(sixth))
        if options.no_baseline:
            return
        places = file, work / "scenes.pickle", work / "split"
        detect = shown("scenedetect, detecting", measured(sys.executable, "-c", DETECT, *places))
        split = shown("scenedetect, splitting", measured(sys.executable, "-c", SPLIT, *places))
        print(f"scenedetect wrote {len(list(places[2].iterdir()))} clips")
    ratios = {key: round((detect[key] + split[key]) / ours[key], 2) for key in ("wall_s", "cpu_s")}
    shown("times as fast", ratios)
    sys.exit(ratios["wall_s"] < 2)


if __name__ == "__main__":
    main()
