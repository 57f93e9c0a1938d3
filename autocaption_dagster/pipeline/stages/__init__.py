"""The stages: what each reads, what its result depends on, and its work."""

from autocaption_dagster.pipeline.stages import (
    audit,
    captions,
    dataset,
    ranking,
    search,
    training,
    videos,
)
from autocaption_dagster.pipeline.stages.stage import Stage
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.tables import table_named

STAGES: dict[str, Stage] = {
    stage.table.name: stage
    for part in (videos, search, training, captions, ranking, audit, dataset)
    for stage in part.STAGES
}


def tables_until(name: str) -> list[str]:
    """A table and those after the index that it cannot do without, in the order of building."""
    needed = {table_named(name).name}
    for stage in reversed(STAGES.values()):
        if stage.table.name in needed:
            needed |= {read.table.name for read in stage.inputs if not read.optional}
    return [table for table, stage in STAGES.items() if table in needed and stage.reads]


def tables_to_build(settings: Settings, until: str | None) -> list[str]:
    if until is not None:
        tables = tables_until(until)
        if checkpoint := STAGES[until].checkpoint(settings):
            tables = list(dict.fromkeys([*tables_until(checkpoint.table), *tables]))
        return tables
    return [name for name, stage in STAGES.items() if stage.reads and stage.enabled(settings)]
