"""With this folder on PYTHONPATH, a process's models are scripted. It can log their calls."""

import json
import os
import sys
import time
from pathlib import Path


def _script_the_models():
    from autocaption_dagster.models import pins
    from autocaption_dagster.models.loader import Loader
    from autocaption_dagster.storage import s3
    from support import Scripted

    class Calls:
        def __iadd__(self, calls):
            if "SCRIPTED_CALLS" not in os.environ:
                return self
            asked = [f"{method} {video} {request}" for method, video, request in calls]
            line = {"process": os.getppid(), "video": calls[0][1], "asked": asked}
            with open(os.environ["SCRIPTED_CALLS"], "a") as file:  # noqa: PTH123
                file.write(json.dumps(line) + "\n")
            if (flag := os.environ.get("SCRIPTED_SLOW_WHILE")) and Path(flag).exists():
                time.sleep(0.2)
            return self

    model = Scripted()
    model.calls = Calls()
    Loader.model = Loader.embedder = Loader.entailment = lambda *_: model
    pins._commit_of = lambda settings: settings.revision
    s3.LEASE_S = 12


if not any(name.endswith(("isolation", "dagster_webserver")) for name in sys.orig_argv):
    _script_the_models()
