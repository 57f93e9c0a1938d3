"""Checking a part of a line against the shape that it should have."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.records import Record

Shape = TypeVar("Shape")


def checked(record: Record, shape: type[Shape], value: object, *name: str) -> Shape:
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "it is missing" if fault["input"] is None else fault["msg"]
        raise UserError(": ".join([record.place, *name, *map(str, fault["loc"]), cause])) from None
