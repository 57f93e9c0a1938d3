"""The one reader of people's CSV and JSON lines files."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.errors import UserError

Names = Mapping[str, Sequence[str]]  # Each required field, and the other names that it goes by.
Shape = TypeVar("Shape")
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20


class Record(NamedTuple):
    place: str  # The file and line, for messages.
    fields: dict[str, Any]  # Names are lower case, with underscores. An empty CSV cell is "".
    given: dict[str, Any]  # A JSON line as it is spelled.

    def text(self, name: str) -> str | None:
        """A field as trimmed text, so that 1 and "1" are the same. None if absent or blank."""
        value = self.fields.get(name)
        if isinstance(value, list | dict):
            raise UserError(f"{self.place}: {name} should be text")
        whole = isinstance(value, float) and value.is_integer()
        return None if value is None else str(int(value) if whole else value).strip() or None

    def checked(self, shape: type[Shape], value: object, *name: str) -> Shape:
        """A part of the line, which must have this shape."""
        try:
            return TypeAdapter(shape).validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = "it is missing" if fault["input"] is None else fault["msg"]
            raise UserError(
                ": ".join([self.place, *name, *map(str, fault["loc"]), cause])
            ) from None


def read_records(file: Path, required: Names) -> list[Record]:
    if not file.is_file():
        raise UserError(f"{file} is not a file")
    return parse_records(file.read_bytes(), str(file), required)


def parse_records(data: bytes, name: str, required: Names) -> list[Record]:
    """Every record has each `required` field under its first name, though it may be blank."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    as_json = name.lower().endswith((".jsonl", ".ndjson", ".json")) or text.lstrip()[:1] == "{"
    records = list((_json_lines if as_json else _csv_rows)(text, name, required))
    if not records:
        raise UserError(f"{name} has no rows")
    return records


def _names(given: Sequence[str], required: Names) -> list[str]:
    names = [re.sub(r"[\s_-]+", "_", name.strip().lower()) for name in given]
    for wanted, others in required.items():
        if found := next((name for name in (wanted, *others) if name in names), None):
            names = [wanted if name == found else name for name in names]
    return names


def _fields(place: str, names: list[str], values: Sequence[Any], required: Names) -> dict[str, Any]:
    if absent := [name for name in required if name not in names]:
        raise UserError(f"{place}: there is no `{absent[0]}`, only {', '.join(names)[:200]}")
    if len(set(named := list(filter(None, names)))) < len(named):
        raise UserError(f"{place}: `{max(named, key=named.count)}` is given twice")
    return {name: value for name, value in zip(names, values, strict=True) if name}


def _json_lines(text: str, name: str, required: Names) -> Iterator[Record]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise UserError(f"{place}: each line should be one whole JSON object")
        names = _names(list(fields), required)
        yield Record(place, _fields(place, names, list(fields.values()), required), fields)


def _csv_rows(text: str, name: str, required: Names) -> Iterator[Record]:
    lines = list(io.StringIO(text, newline=""))
    start, separator, names = _header(lines, name, required)
    rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            place, cells = f"{name}, line {start + rows.line_num}", [c.strip() for c in row]
            if any(cells[len(names) :]):
                raise UserError(f"{place}: more cells than the header; quote any {separator!r}")
            if any(cells) and _names(cells, required) != names:  # Joined files repeat the header.
                fields = _fields(place, names, (cells + [""] * len(names))[: len(names)], required)
                yield Record(place, fields, fields)
    except csv.Error as error:
        raise UserError(f"{name}, line {start + rows.line_num}: not valid CSV ({error})") from None


def _header(lines: list[str], name: str, required: Names) -> tuple[int, str, list[str]]:
    """The first row that names the required columns, whatever title stands above it."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(filled, _TITLE_ROWS):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            if set(required) <= set(names := _names(cells, required)):
                # With one column there is no separator, and a comma is part of the value.
                return number, separator if len(names) > 1 else "\t", names
    raise UserError(f"{name} has no header row with the columns {', '.join(required)}")
