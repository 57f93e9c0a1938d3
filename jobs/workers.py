"""Runs as Celery tasks, on one queue for inference and one for training."""

import os

from dagster._core.launcher import LaunchRunContext, RunLauncher
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tasks import create_execute_job_task

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.jobs.building import TRAINING_QUEUE
from autocaption_dagster.models.devices import claim_cards
from autocaption_dagster.pipeline.stages import STAGES

QUEUES = ["inference", "training"]


class Launcher(CeleryRunLauncher):
    def launch_run(self, context: LaunchRunContext) -> None:
        """A run from the asset graph belongs to no job, so has no tag that names its queue."""
        run = context.dagster_run
        stages = [STAGES.get(key.path[-1]) for key in run.asset_selection or ()]
        if any(stage and stage.trains for stage in stages):
            run = run.with_tags(TRAINING_QUEUE | dict(run.tags))
        super().launch_run(context._replace(dagster_run=run))


def work(launcher: RunLauncher, queues: list[str] | None) -> None:
    if not isinstance(launcher, CeleryRunLauncher):
        raise UserError("this home's dagster/dagster.yaml has no Celery run launcher")
    if unknown := sorted(set(queues or ()) - set(QUEUES)):
        raise UserError(f"there is no queue {unknown[0]!r}; choose from {', '.join(QUEUES)}")
    create_execute_job_task(launcher.celery)
    options = [
        *("worker", "--loglevel=INFO", f"--hostname=autocaption-{os.getpid()}@%h"),
        f"--queues={','.join(queues or QUEUES)}",
        # A process for each run frees its GPU, and a busy worker leaves the queue to others.
        *("--concurrency=1", "--max-tasks-per-child=1", "--disable-prefetch"),
    ]
    with claim_cards(Home.at().settings().cards):
        launcher.celery.worker_main(options)
