"""True claims covered for each CPU second, by this release and by another.

Each builds the benchmark of CLIPS in a new home under WORK, and one judge reads both. OTHER is the
`autocaption` program of another installation. CLAIMS has JSON lines of clip, claim and label.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from autocaption_dagster.cli.options import open_pipeline
from autocaption_dagster.cli.output import print_table
from autocaption_dagster.search.claims import read_claims

POINTS = """SELECT parse_filename(path) AS clip, text
    FROM benchmark JOIN raw_videos USING (video_id) WHERE threshold = 0.8"""


def build(program: Path, clips: Path, home: Path) -> tuple[float, list[dict[str, str]]]:
    """The CPU seconds that it takes, and the points."""
    home.mkdir(parents=True)
    before = os.times()
    subprocess.run([program, "run", clips, "--until", "benchmark", "--home", home], check=True)
    after = os.times()
    user, system = (after[field] - before[field] for field in (2, 3))  # Those of the children.
    query = [program, "query", POINTS, "--format", "jsonl", "--home", home]
    lines = subprocess.check_output(query, text=True).splitlines()
    return user + system, list(map(json.loads, lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("claims", "clips", "other", "work"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()

    claims, rows = read_claims(options.claims, options.clips), []
    programs = {"this": Path(sys.executable).with_name("autocaption"), "other": options.other}
    built = {
        name: build(each, options.clips, options.work / name) for name, each in programs.items()
    }
    with open_pipeline(options.work / "this", None) as pipeline:
        roles = pipeline.roles
        for name, (seconds, points) in built.items():
            labels = []
            for claim in claims:
                said = [point["text"] for point in points if point["clip"] == claim.video.name]
                if roles.run(roles.judge.entailed(said, [claim.text])) == [True]:
                    labels.append(claim.label)
            true, false = labels.count(True), labels.count(False)
            rows.append([name, true, false, round(seconds), round(3600 * true / seconds, 1)])
    print_table(["release", "true claims", "false", "CPU seconds", "true a CPU hour"], rows)


if __name__ == "__main__":
    main()
