"""A home's Dagster instance, and the runs that bring its tables up to date."""

from pathlib import Path

import dagster as dg
import yaml

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.files import locked, replace_text
from autocaption_dagster.home import Home
from autocaption_dagster.progress import log
from autocaption_dagster.resources import sqlite
from autocaption_dagster.settings.layers import Layer

_INSTANCE = """\
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  managed_python_loggers: [autocaption]
  python_log_level: INFO
concurrency:
  runs:
    max_concurrent_runs: 1  # Runs on one device take turns, so more would only wait.
run_monitoring:
  enabled: true
"""
# Capturing output would take the terminal away from the progress bars.
_UNCAPTURED = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(home: Home) -> dg.DagsterInstance:
    file = home.dagster / "dagster.yaml"
    with locked(home.dagster / "lock", "the Dagster instance"):  # Creating it is not atomic.
        if not file.exists():
            replace_text(file, _INSTANCE)
        overrides: dict[str, object] = {"compute_logs": _UNCAPTURED}
        if not any(key.endswith("storage") for key in yaml.safe_load(file.read_bytes()) or {}):
            overrides |= {
                "run_storage": _kept_open(sqlite.Runs, home.dagster / "history"),
                "event_log_storage": _kept_open(sqlite.Events, home.dagster / "history" / "runs"),
            }
        # Given a folder, it lasts.
        return dg.DagsterInstance.local_temp(str(home.dagster), overrides)


def run_job(home: Home, overrides: Layer, name: str, ops: dict[str, object]) -> None:
    """In this process. `ops` has each op's config."""
    job = build_definitions(home, overrides).resolve_job_def(name)
    config = _QUIET | {"ops": {op: {"config": own} for op, own in ops.items()}}
    with open_instance(home) as instance:
        try:
            job.execute_in_process(config, instance)
        except dg.DagsterExecutionInterruptedError:
            log.info("Interrupted. Finished videos are kept: run again to go on.")
            raise KeyboardInterrupt from None


def _kept_open(storage: type, folder: Path) -> dict[str, object]:
    config = {"base_dir": f"{folder}/"}
    return {"module": storage.__module__, "class": storage.__name__, "config": config}
