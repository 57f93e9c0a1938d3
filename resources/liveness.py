"""Neither Dagster's launcher nor Celery's notices that a run was killed, so each holds a lock."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import dagster as dg

from autocaption_dagster.pipeline.pipeline import Pipeline

_ALIVE = ".dagster/autocaption-alive"  # Its value is the lock's address. The UI hides such a tag.
_UNDER_WAY = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


@contextmanager
def alive(instance: dg.DagsterInstance, pipeline: Pipeline, run_id: str) -> Iterator[None]:
    # Under a host's executor, one run may be several processes.
    folder, key = pipeline.store.folder, f"runs/{run_id}-{os.getpid()}.lock"
    with folder.lock(key, "this run"):
        instance.add_run_tags(run_id, {_ALIVE: folder.address(key)})
        try:
            yield
        finally:
            instance.add_run_tags(run_id, {_ALIVE: ""})
    folder.delete(key)


def fail_dead_runs(instance: dg.DagsterInstance, open_pipeline: Callable[[], Pipeline]) -> int:
    dead = 0
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNDER_WAY)):
        # A retry inherits its parent's tag until it sets its own.
        if run.run_id not in (address := run.tags.get(_ALIVE, "")):
            continue
        folder, key = open_pipeline().storage.file(address)
        if folder.is_locked(key):
            continue
        if (now := instance.get_run_by_id(run.run_id)) and now.tags[_ALIVE]:
            instance.report_run_failed(now, "Its process has died. Finished videos are kept.")
            folder.delete(key)
            dead += 1
    return dead
