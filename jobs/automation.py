"""The sensor that carries new videos through, and the schedule that retrains."""

import time
import warnings
from collections.abc import Callable
from typing import Any

import dagster as dg

from autocaption_dagster.jobs.asset_runs import FAILURE
from autocaption_dagster.jobs.building import TRAINING_QUEUE
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.watch import RunRequest, TickResult, arrivals, retraining
from autocaption_dagster.resources.liveness import fail_dead_runs
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings.operation import WatchSettings

# Its own decorators pass this parameter, whether or not we do.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)

_WORK, _STATE = "autocaption/work", "autocaption/state"
_FIRST_WAIT_S, _LONGEST_WAIT_S = 30, 3600


def build_automation(
    prefix: Prefix,
    catch_up: Any,
    open_pipeline: Callable[[], Pipeline],
    settings: WatchSettings,
    on: bool,
) -> tuple[list[dg.SensorDefinition], list[dg.ScheduleDefinition]]:
    """Each tick opens the pipeline afresh, and so reads today's settings and prompts."""

    @dg.sensor(
        name=prefix.name("new_videos"),
        job=catch_up,
        minimum_interval_seconds=settings.interval_s,
        default_status=dg.DefaultSensorStatus("RUNNING" if on else "STOPPED"),
    )
    def new_videos(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Carries new, replaced and removed videos through to preference_pairs."""
        return _requests(arrivals(open_pipeline()), context.instance, prefix, {})

    @dg.schedule(
        name=prefix.name("retrain"),
        job=catch_up,
        cron_schedule=settings.retrain_cron,
        default_status=dg.DefaultScheduleStatus("RUNNING" if on else "STOPPED"),
    )
    def retrain(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Retrains and re-ranks once the pairs have grown by watch.retrain_growth."""
        return _requests(retraining(open_pipeline()), context.instance, prefix, TRAINING_QUEUE)

    @dg.sensor(
        name=prefix.name("dead_runs"),
        minimum_interval_seconds=settings.interval_s,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def dead_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Fails the runs whose process was killed, which would hold up the queue for ever."""
        return dg.SkipReason(f"{fail_dead_runs(context.instance, open_pipeline)} runs had died.")

    return [new_videos, dead_runs], [retrain]


def _requests(
    tick: TickResult, instance: dg.DagsterInstance, prefix: Prefix, tags: dict[str, str]
) -> list[dg.RunRequest] | dg.SkipReason:
    waits = [_wait(request, instance, prefix) for request in tick.requests]
    launches = [
        dg.RunRequest(
            run_key=f"{request.name} at {time.time():.0f}",
            run_config={"ops": {prefix.name("new_work"): {"config": _config(request)}}},
            tags=tags | {_WORK: prefix.name(request.name), _STATE: request.state},
        )
        for request, wait in zip(tick.requests, waits, strict=True)
        if not wait
    ]
    return launches or dg.SkipReason(next(filter(None, waits), tick.why_not))


def _config(request: RunRequest) -> dict[str, object]:
    return {"tables": request.tables, "batches": request.batches, "thresholds": request.thresholds}


def _wait(request: RunRequest, instance: dg.DagsterInstance, prefix: Prefix) -> str | None:
    """Work that keeps failing, as with a dead server, is tried less and less often."""
    runs = instance.get_run_records(
        dg.RunsFilter(tags={_WORK: prefix.name(request.name)}), limit=10
    )
    if not all(record.dagster_run.is_finished for record in runs):
        return f"The run for {request.name} is under way."
    tries = [record for record in runs if record.dagster_run.tags[_STATE] == request.state]
    if not tries:
        return None
    pause = min(_FIRST_WAIT_S * 2 ** (len(tries) - 1), _LONGEST_WAIT_S)
    left = (tries[0].end_time or 0) + pause - time.time()
    if left <= 0:
        return None
    cause = tries[0].dagster_run.tags.get(FAILURE)
    wait = f"The run for {request.name} got nowhere; the next is in {left:.0f} s."
    return f"{wait} It said: {cause}" if cause else wait
