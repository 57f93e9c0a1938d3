"""A job for each partitioning, since an asset job cannot span two, and one that builds it all."""

from collections import defaultdict
from typing import Any

import dagster as dg

from autocaption_dagster.jobs.building import TRAINING_QUEUE, build_all, catch_up
from autocaption_dagster.pipeline.stages import STAGES

_TABLES = defaultdict(list)
for _name, _stage in STAGES.items():
    _TABLES[_stage.job].append(_name)

JOBS: list[Any] = [
    build_all,
    catch_up,
    *(
        dg.define_asset_job(
            name,
            tables,
            description=f"Brings {', '.join(tables)} up to date.",
            tags=TRAINING_QUEUE if any(STAGES[table].trains for table in tables) else {},
        )
        for name, tables in _TABLES.items()
    ),
]
