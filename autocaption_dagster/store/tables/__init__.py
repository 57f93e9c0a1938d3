"""The tables, in the order that they are built."""

import pyarrow as pa

from autocaption_dagster.errors import UserError
from autocaption_dagster.rows import Row
from autocaption_dagster.store.tables import dataset, evaluation, reviews, search, training, videos
from autocaption_dagster.store.tables.table import INTEGER, NUMBER, TEXT, Output, Table

__all__ = [
    "DROPS",
    "FORGOTTEN",
    "LOGS",
    "QUOTING",
    "TABLES",
    "Output",
    "Row",
    "Table",
    "table_named",
]

TABLES: dict[str, Table] = {
    t.name: t for part in (videos, search, training, evaluation, dataset) for t in part.TABLES
}

_MODEL_CALLS = pa.schema(
    {"run_id": TEXT, "role": TEXT, "model": TEXT, "calls": INTEGER, "cached": INTEGER}
    | {"input_tokens": INTEGER, "output_tokens": INTEGER, "seconds": NUMBER, "cost": NUMBER}
    | {"stage": TEXT, "recipe": TEXT, "videos": INTEGER}
)
FORGOTTEN = "forgotten"
_FORGOTTEN = pa.schema(
    {"video_id": TEXT} | dict.fromkeys(("adapters", "names", "files"), pa.list_(TEXT))
)
# Added to, and never rebuilt or pruned.
LOGS = {"model_calls": _MODEL_CALLS, FORGOTTEN: _FORGOTTEN} | reviews.LOGS
QUOTING = (evaluation.BENCHMARK_AUDIT.name,)  # Their work on a video has other videos' texts.
DROPS = pa.schema(
    {"stage": TEXT, "batch": TEXT, "threshold": NUMBER, "video_id": TEXT, "reason": TEXT}
    | {"count": INTEGER}
)


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise UserError(f"there is no table {name!r}; choose from {', '.join(TABLES)}")
    return TABLES[name]
