"""Every text that the store holds of some videos, in any version."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.store.tables.reviews import LOGS as REVIEW_LOGS


def texts_of(store: Store, wanted: pc.Expression) -> Iterator[str]:
    """`wanted` picks rows by their `video_id`."""
    for name, table in TABLES.items():
        for partition in store.partitions(name) if "video_id" in table.columns else ():
            versions = map(store.read_stage_columns, store.versions(partition))
            yield from {text for rows in versions for text in _in_table(rows.filter(wanted))}
    for name in REVIEW_LOGS:
        yield from _in_table(store.logs.read(name).filter(wanted))


def _in_table(rows: pa.Table) -> Iterator[str]:
    return (text for column in rows for chunk in column.chunks for text in _in_array(chunk))


def _in_array(array: pa.Array) -> Iterator[str]:
    if pa.types.is_string(array.type):
        yield from array.unique().drop_null().to_pylist()
    elif pa.types.is_list(array.type):
        yield from _in_array(array.flatten())
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _in_array(field)
