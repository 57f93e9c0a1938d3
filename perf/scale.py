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
from pathlib import Path

from autocaption_dagster.home import Home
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
READING = {
    "--help": [PROGRAM, "--help"],
    "query": [PROGRAM, "query", "SELECT category, count(*) FROM benchmark GROUP BY 1"],
    "lineage": [PROGRAM, "lineage", "preference_pairs"],
    "code location": [sys.executable, "-c", LOAD],
    "sensor tick": [sys.executable, "-c", TICK],
}


def add_videos(folder: Path, total: int) -> int:
    """Copies of one small clip, each made another video by a box that players skip."""
    sys.path.append(str(TESTS))
    from support import write_video

    clip, held = write_video(folder.with_name("clip.mp4")).read_bytes(), len(list(folder.iterdir()))
    for number in range(held, total):
        (folder / f"{number:06}.mp4").write_bytes(clip + struct.pack(">I4sI", 12, b"free", number))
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="It is kept, so a second call goes on from it.")
    parser.add_argument("sizes", type=int, nargs="+")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    home, videos = Home.at(options.scratch / "home"), options.scratch.resolve() / "videos"
    videos.mkdir(parents=True, exist_ok=True)
    if not home.settings_file.exists():
        own = {"videos": str(videos), "build": {"dpo": False}, "watch": {"settle_s": 0}}
        home.write_settings(merge(own, parse_assignments(options.set)))

    def show(name: str, command: list[str]) -> None:
        figures = measure(command, home, scripted=name not in READING)
        print(
            json.dumps({"videos": len(list(videos.iterdir())), "name": name} | figures), flush=True
        )

    for size in options.sizes:
        show(f"run, {max(add_videos(videos, size), 0)} new", [PROGRAM, "run"])
        show("run, nothing to do", [PROGRAM, "run"])
        add_videos(videos, len(list(videos.iterdir())) + 1)
        show("run, 1 new", [PROGRAM, "run"])
        for name, command in (READING | {"plan": [PROGRAM, "plan"]}).items():
            show(name, command)


if __name__ == "__main__":
    main()
