"""Times the commands and the Dagster path with an instant model, as one home grows.

python perf/scale.py SCRATCH 4 400 4000 [--set KEY=VALUE]
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from io import BytesIO
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from autocaption_dagster.hashing import digest_stream
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.split import split_of
from autocaption_dagster.settings.layers import merge, parse_assignments

TESTS = Path(__file__).resolve().parents[1] / "tests"
PROGRAM = str(Path(sys.executable).with_name("autocaption"))
LOAD = "from autocaption_dagster.definitions import defs; definitions = defs()"
TICK = f"""{LOAD}
import time, dagster as dg
with dg.DagsterInstance.ephemeral() as instance:
    started = time.perf_counter(), time.process_time()
    outcome = definitions.resolve_sensor_def("new_videos")(dg.build_sensor_context(instance))
    assert outcome.skip_message == "Nothing is new.", outcome
    print(time.perf_counter() - started[0], time.process_time() - started[1])
"""
FROM_PYTHON = "from autocaption_dagster.pipeline.pipeline import Pipeline; Pipeline().run()"
QUERY = "SELECT category, count(*) FROM benchmark GROUP BY 1"


def commands(videos: Path, out: Path) -> list[tuple[str, bool, list[str]]]:
    """Each with its name, and whether it needs the scripted models. They write into `out`."""
    files, dog = sorted(videos.iterdir()), "There is a dog."
    claims, captions = out / "claims.csv", out / "captions.csv"
    claims.write_text(f"clip,claim\n{files[0].name},{dog}\n")
    captions.write_text("video,caption\n" + "".join(f"{file.name},{dog}\n" for file in files))
    return [
        ("Pipeline.run, nothing to do", True, [sys.executable, "-c", FROM_PYTHON]),
        ("code location", False, [sys.executable, "-c", LOAD]),
        ("sensor tick", False, [sys.executable, "-c", TICK]),
        *(
            (" ".join(words[: 1 + (words[0] == "export")]), scripted, [PROGRAM, *map(str, words)])
            for scripted, *words in (
                (False, "--help"),
                (False, "init", "--home", out / "home"),
                (False, "query", QUERY),
                (False, "lineage", "preference_pairs"),
                (True, "plan"),
                (False, "frames", files[0], "--out", out / "frames"),
                (False, "cut", files[0], "--out", out / "clips"),
                (True, "caption", files[0]),
                (True, "verify", claims, "--videos", videos),
                (True, "evaluate", captions, "--split", "all"),
                (False, "review", out / "sample.csv", "--draw", "200"),
                (False, "export", "benchmark", out / "benchmark"),
                (False, "export", "ms-swift", out / "ms-swift"),
                (False, "report", "--out", out / "report"),
                (False, "prune", "--dry-run"),
            )
        ),
    ]


def add_videos(folder: Path, total: int) -> int:
    """Small clips that are no copies of each other. A box that players skip chooses the side."""
    sys.path.append(str(TESTS))
    from support import write_video

    held = len(list(folder.iterdir()))
    for number in range(held, total):
        clip = write_video(folder.with_name("clip.mp4"), number + 1).read_bytes()
        side = "train" if number % 5 else "test"  # So that even four have both.
        copies = (clip + struct.pack(">I4sII", 16, b"free", number, salt) for salt in count())
        data = next(c for c in copies if split_of(digest_stream(BytesIO(c)), 0.2) == side)
        (folder / f"{number:06}.mp4").write_bytes(data)
    return total - held


def measure(command: list[str], home: Home, *, scripted: bool) -> dict[str, float]:
    environment = os.environ | {"AUTOCAPTION_HOME": str(home.path)}
    if scripted:
        environment["PYTHONPATH"] = os.pathsep.join([str(TESTS / "patched"), str(TESTS)])
    output, started = home.path / "output.txt", time.perf_counter()
    with output.open("w") as file:
        child = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=home.path)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(output.read_text()[-2000:])
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    if command[-1] == TICK:
        seconds, cpu = map(float, output.read_text().split()[-2:])
    return {
        "seconds": round(seconds, 2),
        "cpu_s": round(cpu, 2),
        "peak_mb": usage.ru_maxrss // 1024,
    }


def open_home(scratch: Path, assignments: Sequence[str] = ()) -> tuple[Home, Path]:
    """The home in `scratch`, and its folder of videos. It does not train."""
    home, videos = Home.at(scratch / "home"), scratch.resolve() / "videos"
    videos.mkdir(parents=True, exist_ok=True)
    if not home.settings_file.exists():
        own = {"videos": str(videos), "build": {"dpo": False}, "watch": {"settle_s": 0}}
        home.write_settings(merge(own, parse_assignments(assignments)))
    return home, videos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="It is kept, so a second call goes on from it.")
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    home, videos = open_home(options.scratch, options.set)

    def show(name: str, scripted: bool, command: list[str]) -> None:
        figures = measure(command, home, scripted=scripted)
        print(json.dumps({"videos": size, "name": name} | figures), flush=True)

    for size in options.sizes:
        show(f"run, {max(add_videos(videos, size - 1), 0)} new", True, [PROGRAM, "run"])
        show(f"run, {max(add_videos(videos, size), 0)} new", True, [PROGRAM, "run"])
        show("run, nothing to do", True, [PROGRAM, "run"])
        with TemporaryDirectory(dir=options.scratch) as out:
            for command in commands(videos, Path(out).resolve()):
                show(*command)


if __name__ == "__main__":
    main()
