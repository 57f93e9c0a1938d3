"""The names of one home's definitions, apart from a host's and from another home's."""

import re
from dataclasses import dataclass

import dagster as dg

from autocaption_dagster.errors import UserError


@dataclass(frozen=True)
class Prefix:
    text: str | None = None

    def __post_init__(self) -> None:
        if self.text is not None and not re.fullmatch(r"[A-Za-z]\w*", self.text, re.ASCII):
            raise UserError(f"key_prefix {self.text!r} must be letters, digits and underscores")

    def key(self, table: str) -> dg.AssetKey:
        return dg.AssetKey([self.text, table] if self.text else table)

    def name(self, name: str) -> str:
        """Of a job, an op, a sensor, a resource or a set of partitions."""
        return f"{self.text}_{name}" if self.text else name
