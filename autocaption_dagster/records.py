"""The one reader of people's CSV and JSON lines files. It holds one line at a time."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain, count, islice
from math import isnan
from pathlib import Path
from typing import IO, Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.errors import UserError

Names = Mapping[str, Sequence[str]]  # Each required field, and the other names that it goes by.
Lines = Iterator[tuple[int, str]]  # Each with its number.
_SEPARATORS = ",;\t|"
_TITLE_ROWS, _LONGEST_NAME = 20, 200
LONGEST_LINE = 10_000_000
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Record(NamedTuple):
    place: str  # The file and line, for messages.
    fields: dict[str, Any]  # Names are lower case, with underscores. An empty CSV cell is "".
    given: dict[str, Any]  # A JSON line as it is spelled.

    def text(self, name: str) -> str | None:
        """A field as trimmed text, so that 1 and "1" are the same. None if absent or blank."""
        value = self.fields.get(name)
        if isinstance(value, list | dict):
            raise UserError(f"{self.place}: {name} should be text")
        if isinstance(value, float):
            if isnan(value):  # Python writes it for a data frame's empty cell.
                return None
            value = int(value) if value.is_integer() else value
        return None if value is None else str(value).strip() or None

    def checked[Shape](self, shape: type[Shape], value: object, *name: str) -> Shape:
        """A part of the line, which must have this shape."""
        try:
            valid: Shape = _adapter(shape).validate_python(value)
            return valid
        except ValidationError as error:
            fault = error.errors()[0]
            cause = "it is missing" if fault["input"] is None else fault["msg"]
            raise UserError(
                ": ".join([self.place, *name, *map(str, fault["loc"]), cause])
            ) from None


def read_records(file: Path, required: Names, two_of: Sequence[str] = ()) -> Iterator[Record]:
    """Where no one column is required, a header is known by having `two_of` these."""
    if not file.is_file():
        raise UserError(f"{file} is not a file")

    def records() -> Iterator[Record]:
        with file.open("rb") as data:
            yield from parse_records(data, str(file), required, two_of)

    return records()


def parse_records(
    data: IO[bytes], name: str, required: Names, two_of: Sequence[str] = ()
) -> Iterator[Record]:
    """Every record has each `required` field under its first name, though it may be blank."""
    lines = _lines(data, name)
    number, first = next((line for line in lines if line[1].strip()), (0, ""))
    as_json = name.lower().endswith((".jsonl", ".ndjson", ".json")) or first.lstrip()[:1] == "{"
    lines = chain([(number, first)], lines)
    records = (
        _json_lines(lines, name, required) if as_json else _csv_rows(lines, name, required, two_of)
    )
    if (record := next(records, None)) is None:
        raise UserError(f"{name} has no rows")
    yield record
    yield from records


def _lines(data: IO[bytes], name: str) -> Lines:
    with io.TextIOWrapper(data, "utf-8-sig", newline="") as text:
        for number in count(1):
            try:
                line = text.readline(LONGEST_LINE + 1)
            except UnicodeDecodeError:
                raise UserError(f"{name} is not UTF-8 text; save it as UTF-8") from None
            if not line:
                return
            if len(line) > LONGEST_LINE:
                raise UserError(
                    f"{name}, line {number}: a line has at most {LONGEST_LINE:,} characters; "
                    "give each row or JSON object a line of its own"
                )
            yield number, line


@lru_cache(256)
def _spelled(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _names(given: Sequence[str], required: Names) -> list[str]:
    names = list(map(_spelled, given))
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


def _json_lines(lines: Lines, name: str, required: Names) -> Iterator[Record]:
    for number, line in lines:
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        try:
            fields = json.loads(line)
        except ValueError, RecursionError:
            fields = None
        if not isinstance(fields, dict):
            raise UserError(f"{place}: each line should be one whole JSON object")
        names = _names(list(fields), required)
        yield Record(place, _fields(place, names, list(fields.values()), required), fields)


def _csv_rows(lines: Lines, name: str, required: Names, two_of: Sequence[str]) -> Iterator[Record]:
    start, separator, names = _header(lines, name, required, two_of)
    rest = (line for _, line in lines)
    rows = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            place, cells = f"{name}, line {start + rows.line_num}", [c.strip() for c in row]
            if any(cells[len(names) :]):
                raise UserError(f"{place}: more cells than the header; quote any {separator!r}")
            if any(cells) and not _is_header(cells, names, required):  # Joined files repeat it.
                fields = _fields(place, names, (cells + [""] * len(names))[: len(names)], required)
                yield Record(place, fields, fields)
    except csv.Error as error:
        raise UserError(f"{name}, line {start + rows.line_num}: not valid CSV ({error})") from None


def _is_header(cells: list[str], names: list[str], required: Names) -> bool:
    """Spelling a long caption as a name would take longer than reading it."""
    return max(map(len, cells)) <= _LONGEST_NAME and _names(cells, required) == names


def _header(
    lines: Lines, name: str, required: Names, two_of: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The first row that names the required columns, whatever title stands above it."""
    filled = ((number, line) for number, line in lines if line.strip())
    for number, line in islice(filled, _TITLE_ROWS):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            names = _names(cells, required)
            if set(required) <= set(names) and len({*two_of} & {*names}) >= min(2, len(two_of)):
                # With one column there is no separator, and a comma is part of the value.
                return number, separator if len(names) > 1 else "\t", names
    which = "two of the columns" if two_of else "the columns"
    raise UserError(f"{name} has no header row with {which} {', '.join(two_of or required)}")
