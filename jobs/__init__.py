"""A job for each partitioning, since an asset job cannot span two."""

from collections import defaultdict
from typing import Any

import dagster as dg

from autocaption_dagster.jobs.building import TRAINING_QUEUE
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.resources.prefix import Prefix


def asset_jobs(prefix: Prefix, built: list[str]) -> list[Any]:
    by_job = defaultdict(list)
    for table, stage in STAGES.items():
        if table in built or not stage.reads:
            by_job[stage.job].append(table)
    return [
        dg.define_asset_job(
            prefix.name(name),
            [prefix.key(table) for table in tables],
            description=f"Brings {', '.join(tables)} up to date.",
            tags=TRAINING_QUEUE if any(STAGES[table].trains for table in tables) else {},
            executor_def=dg.in_process_executor,  # A process for each step would reload the models.
        )
        for name, tables in by_job.items()
    ]
