"""A home's Dagster instance, and the runs that bring its tables up to date."""

import dagster as dg

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.files import locked, replace_text
from autocaption_dagster.home import Home
from autocaption_dagster.jobs.building import build_all
from autocaption_dagster.progress import log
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
    with locked(home.dagster / "lock", "the Dagster instance"):  # Creating it is not atomic.
        if not (home.dagster / "dagster.yaml").exists():
            replace_text(home.dagster / "dagster.yaml", _INSTANCE)
        overrides = {"compute_logs": _UNCAPTURED}
        return dg.DagsterInstance.local_temp(
            str(home.dagster), overrides
        )  # Given a folder, it lasts.


def bring_up_to_date(home: Home, overrides: Layer, config: dict[str, object]) -> None:
    """Runs the `build_all` job in this process."""
    job = build_definitions(home, overrides).resolve_job_def(build_all.name)
    with open_instance(home) as instance:
        try:
            job.execute_in_process(_QUIET | {"ops": {"build": {"config": config}}}, instance)
        except dg.DagsterExecutionInterruptedError:
            log.info("Interrupted. Finished videos are kept: run again to go on.")
            raise KeyboardInterrupt from None
    log.info("Done: all that was asked for is up to date.")
