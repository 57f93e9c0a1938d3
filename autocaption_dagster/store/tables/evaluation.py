"""The tables of scoring and audit."""

import pyarrow as pa

from autocaption_dagster.store.tables.table import Table

TABLES: tuple[Table, ...] = ()
LOGS: dict[str, pa.Schema] = {}
