"""The bytes of the store's Parquet and JSON files, each with its checksum."""

import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import batched

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.checksum import BLANK, matches_checksum, with_checksum
from autocaption_dagster.hashing import digest_stream
from autocaption_dagster.store.tables import Row

_ROWS_A_PIECE, _PIECES_A_GROUP = 256, 16  # Only one piece is Python objects at a time.


def to_json(text: str) -> bytes:
    """`text` is a JSON object with at least one field."""
    return with_checksum(f"{text[:-1]},{json.dumps(BLANK)[1:]}".encode())


def from_json[Value](kind: TypeAdapter[Value], data: bytes) -> Value | None:
    """None if it is damaged."""
    try:
        return None if matches_checksum(data) is False else kind.validate_json(data)
    except ValidationError:
        return None


def to_parquet(rows: Iterable[Row] | pa.Table, schema: pa.Schema, stamp: Row) -> bytes:
    """`stamp` has the columns that are the same in every row."""
    file = BytesIO()
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _row_groups(rows, schema, stamp):
            writer.write_table(group)
        writer.add_key_value_metadata(BLANK)
    return with_checksum(file.getvalue())


def _row_groups(
    rows: Iterable[Row] | pa.Table, schema: pa.Schema, stamp: Row
) -> Iterator[pa.Table]:
    if isinstance(rows, pa.Table):
        stamps = pa.Table.from_pylist([stamp], schema)
        for part in rows.to_batches(_ROWS_A_PIECE * _PIECES_A_GROUP):
            stamped = stamps.take(pa.repeat(0, len(part)))
            columns = [(part if n in part.column_names else stamped)[n] for n in schema.names]
            yield pa.table(columns, schema)
    else:
        in_pieces = batched((stamp | row for row in rows), _ROWS_A_PIECE, strict=False)
        pieces = (pa.Table.from_pylist(piece, schema) for piece in in_pieces)
        yield from map(pa.concat_tables, batched(pieces, _PIECES_A_GROUP, strict=False))


def digest_table(table: pa.Table) -> str:
    """A hash of the rows of a table with no lists in it, however they lie in memory."""
    from pyarrow.csv import write_csv

    write_csv(table, file := BytesIO())
    file.seek(0)
    return digest_stream(file)


def from_parquet(data: bytes, schema: pa.Schema) -> pa.Table:
    """A column that was added to the table since the file was written is null."""
    found = pq.ParquetFile(pa.BufferReader(data)).read(schema.names, use_threads=False)

    def column(field: pa.Field) -> pa.Array:
        stored = field.name in found.column_names
        return found[field.name] if stored else pa.nulls(len(found), field.type)

    return pa.Table.from_arrays([column(field) for field in schema], schema=schema)


def empty(schema: pa.Schema) -> pa.Table:
    """`schema.empty_table` would import pandas, which takes longer than most queries."""
    return pa.Table.from_batches([], schema)


def decodes(data: bytes) -> bool:
    """Whether all of a Parquet file can be read: the best test of one that has no checksum."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        for batch in file.iter_batches(4096, use_threads=False):
            batch.validate(full=True)
    except pa.ArrowException, OSError, ValueError:
        return False
    return True
