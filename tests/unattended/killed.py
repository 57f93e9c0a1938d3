"""Runs a home's chain again and again, and kills each run at one write or at a random moment.

A script, so that it can fork a process that has imported everything and started no thread.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
from importlib import import_module
from itertools import count
from pathlib import Path

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rules.categoriser import category, fault
from autocaption_dagster.rules.extractor import single_facts
from autocaption_dagster.rules.questioner import questions
from autocaption_dagster.storage.local import LocalFolder
from autocaption_dagster.video import decode, video
from support import SENTENCES

template, scratch, random_kills = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
video.sample_apart = decode.sample_frames  # Starting a decoder would take most of the time.


def warm_up():
    """Does once what each run would do as it first needed it, which is most of a short run."""
    for module in ("pandas", "pyarrow.acero", "autocaption_dagster.measurement.analysis"):
        import_module(module)
    for fact in single_facts(" ".join(SENTENCES)):
        questions(fact), category(fact), fault(fact)


def run(home, writes=None, seconds=None):
    """Whether it was killed."""
    if child := os.fork():
        if seconds is not None:
            time.sleep(seconds)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    write, written = LocalFolder.write, count(1)

    def write_then_die(*arguments, **options):
        write(*arguments, **options)
        if next(written) == writes:
            os.kill(os.getpid(), signal.SIGKILL)

    LocalFolder.write = write_then_die
    os.environ["SCRIPTED_CALLS"] = str(home / "calls.jsonl")
    with Pipeline(home) as pipeline:
        pipeline.run(until="preference_pairs")
    os._exit(0)


def trial(name, **moment):
    """Leaves the home as the kill did, and beside it as a second run did."""
    home = shutil.copytree(template, scratch / name / "rerun")
    (home / "calls.jsonl").touch()
    killed = run(home, **moment)
    shutil.copytree(home, scratch / name / "killed")
    run(home)
    return killed


def timed(name):
    started = time.monotonic()
    run(shutil.copytree(template, scratch / name))
    return time.monotonic() - started


if __name__ == "__main__":
    warm_up()
    whole_s = timed("undisturbed")
    boundaries = next(n for n in count(1) if not trial(f"write-{n}", writes=n)) - 1
    moments, landed = random.Random(0), 0
    for number in count():
        if landed == random_kills:
            break
        landed += trial(f"random-{number}", seconds=moments.uniform(0, whole_s))
    print(json.dumps({"boundaries": boundaries}))
