"""A home's Dagster instance, and the runs that bring its tables up to date."""

import dagster as dg
from dagster._core.instance import InstanceRef

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.files import locked, replace_text
from autocaption_dagster.home import Home
from autocaption_dagster.progress import log
from autocaption_dagster.resources.sqlite import open_quickly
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
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(home: Home) -> dg.DagsterInstance:
    file = home.dagster / "dagster.yaml"
    with locked(home.dagster / "lock", "the Dagster instance"):  # Creating it is not atomic.
        if not file.exists():
            replace_text(file, _INSTANCE)
        return open_quickly(InstanceRef.from_dir(str(home.dagster)))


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
