"""SQL over the current tables, through an in-memory DuckDB."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from autocaption_dagster.errors import UserError
from autocaption_dagster.store.encoding import empty
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import DROPS, LOGS, TABLES, Row


@dataclass(frozen=True)
class Result:
    arrow: pa.Table
    tables: list[str]  # Those that the query names.

    @property
    def names(self) -> list[str]:
        return list(self.arrow.column_names)

    def values(self) -> Iterator[tuple[Any, ...]]:
        for batch in self.arrow.to_batches(10_000):
            yield from zip(
                *(column.to_pylist(maps_as_pydicts="lossy") for column in batch), strict=True
            )

    def rows(self) -> Iterator[Row]:
        if repeated := [name for name in self.names if self.names.count(name) > 1]:
            raise UserError(f"the query has two columns named {repeated[0]}; rename one with AS")
        return (dict(zip(self.names, row, strict=True)) for row in self.values())


def query(store: Store, sql: str) -> Result:
    named = set(re.findall(r"\w+", sql.lower()))
    listing = bool(named & {"show", "information_schema", "duckdb_views"})
    offline = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    with duckdb.connect(config=dict(offline)) as database:
        for name in [*TABLES, *LOGS, "drops"]:
            if name in named or listing:
                _source(database, store, name).create_view(name)
        try:
            found = database.sql(sql)  # None for a statement that gives no rows, such as COPY.
            arrow = pa.table({}) if found is None else found.to_arrow_table()
            return Result(arrow, [table for table in TABLES if table in named])
        except duckdb.Error as error:
            cause = " ".join(str(error).split("\n\nLINE")[0].split())
            if re.search(r"Table with name \S+ does not exist", cause):
                known = ", ".join([*TABLES, *LOGS, "drops"])
                cause = f"{cause.split('!')[0]}; the tables are {known}"
            raise UserError(cause) from None


def _source(
    database: duckdb.DuckDBPyConnection, store: Store, name: str
) -> duckdb.DuckDBPyRelation:
    if name not in TABLES:
        return database.from_arrow(store.logs.read(name) if name in LOGS else _drops(store))
    if TABLES[name].adapters:
        return database.from_arrow(_adapters(store, name))
    blank = database.from_arrow(empty(TABLES[name].schema))
    if not (files := [glob.escape(str(store.file(head))) for head in store.heads(name)]):
        return blank
    stored = database.read_parquet(files, union_by_name=True, hive_partitioning=False)
    # A column that was added to the table since the files were written is null.
    columns = (
        f'"{column}"' if column in stored.columns else f'NULL::{kind} AS "{column}"'
        for column, kind in zip(blank.columns, blank.dtypes, strict=True)
    )
    return stored.project(", ".join(columns))


def _adapters(store: Store, name: str) -> pa.Table:
    """Their paths are stored relative to the store, so that a home can be moved."""
    rows = [row for head in store.heads(name) for row in store.read(head).to_pylist()]
    found = [row | {"path": str(store.adapters.fetch(row["path"])[0])} for row in rows]
    return pa.Table.from_pylist(found, TABLES[name].schema)


def _drops(store: Store) -> pa.Table:
    rows = []
    for table in TABLES:
        for manifest in store.manifests(table):
            _, batch, threshold = manifest.partition
            owners = [(video, e.batch, e.drops) for video, e in manifest.videos.items()]
            rows += [
                dict(zip(DROPS.names, (table, batch, threshold, video, *drop), strict=True))
                for video, batch, drops in [(None, batch, manifest.drops), *owners]
                for drop in drops.items()
            ]
    return pa.Table.from_pylist(rows, DROPS)
