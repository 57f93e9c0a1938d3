"""Results on standard output. File names and model text stay text in terminals and spreadsheets."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from math import isfinite
from types import NoneType
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from autocaption_dagster.errors import UserError

_UNWRAPPED = 100_000
_SCALAR = (str, int, float, NoneType)


def printable(text: str) -> str:
    """On one line, with no control character for a terminal to obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def print_json_line(row: Mapping[str, object], file: TextIO | None = None) -> None:
    print(_json(row), file=file, flush=True)


def print_table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in names:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*(printable(f"{v:.6g}" if isinstance(v, float) else _text(v)) for v in row))
    width = None if sys.stdout.isatty() else _UNWRAPPED
    Console(width=width, markup=False, highlight=False, emoji=False).print(table)


def print_csv(names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows(map(_cell, row) for row in rows)


def fail_for(faults: list[str]) -> None:
    if faults:
        more = f" (and {len(faults) - 1} more videos)" if len(faults) > 1 else ""
        raise UserError(faults[0] + more)


def _cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else _text(value)


def _text(value: object) -> str:
    if isinstance(value, list | dict | bool):
        return _json(value)
    return "" if value is None else str(value)


def _json(value: object) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: object) -> object:
    """In JSON's own types, which have no NaN or infinity."""
    if isinstance(value, dict):
        return {k if isinstance(k, _SCALAR) else str(k): _plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Decimal):  # DuckDB's type for a sum of integers, among others.
        return int(value) if value == int(value) else float(value)
    if isinstance(value, float) and not isfinite(value):
        return None
    return value if isinstance(value, _SCALAR) else str(value)
