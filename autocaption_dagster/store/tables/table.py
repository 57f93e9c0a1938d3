"""What a table is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import pyarrow as pa

from autocaption_dagster.rows import Kept, Row, TypedRow

Columns = dict[str, tuple[pa.DataType, str]]
TEXT, INTEGER, NUMBER, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()

VIDEO: Columns = {"video_id": (TEXT, "The hash of the video's bytes")}
SPLIT: Columns = {"split": (TEXT, "train or test")}
_BATCH: Columns = {"batch": (TEXT, "The video's batch")}
_THRESHOLD: Columns = {"threshold": (NUMBER, "The similarity threshold that fed this row")}
_LINEAGE: Columns = {
    "models": (pa.map_(TEXT, TEXT), "The model in each role, in this stage and those before it"),
    "version": (TEXT, "The version of the partition that holds this row"),
}


@dataclass(frozen=True)
class Output:
    """A stage's result: its rows, and how many things it left out for each reason."""

    rows: list[Row]
    drops: Mapping[str, int] = field(default_factory=dict)
    quarantined: bool = False  # Later stages pass this video by.

    @classmethod
    def of[Kind: TypedRow](cls, kept: Kept[Kind]) -> Self:
        return cls([record.to_row() for record in kept.rows], kept.drops)


@dataclass(frozen=True)
class Table:
    name: str
    row: str
    stage_columns: Columns  # A commit adds the rest.
    by_batch: bool = False
    by_threshold: bool = False
    adapters: bool = False  # Each row's `path` names one in the store.

    @property
    def columns(self) -> Columns:
        threshold = _THRESHOLD if self.by_threshold else {}
        return threshold | self.stage_columns | (_BATCH if self.by_batch else {}) | _LINEAGE

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema({name: kind for name, (kind, _) in self.columns.items()})
