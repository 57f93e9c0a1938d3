"""The store's budget. Each call's greatest possible cost is set aside before it is sent."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from math import inf
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import file_stamp
from autocaption_dagster.storage.folder import Folder

_FILE = "budget.json"
_ADVANCE = 0.01  # Of the budget, drawn ahead, so that few calls wait for the store.


@dataclass
class Reservation:
    cost: float  # It stands unless the caller learns better, as it does if the process is killed.


class _Spending(BaseModel):
    spent: float = 0.0
    migrated: list[str] = []  # The stamps of the homes' own files that it includes.
    write_id: str = ""  # Or two runs that add the same amount would each take it for its own.


class Budget:
    def __init__(self, store: Folder, home: Path, limit: float | None) -> None:
        self._store, self.limit = store, limit
        self._homes_file = home / "budget.sqlite"  # Where releases up to 0.3 kept the sum.
        self._credit = 0.0  # Counted as spent in the store, but not yet set aside for a call.
        self._outstanding = 0
        self._settled = asyncio.Event()

    def spent(self) -> float:
        return self._read(self._store.read(_FILE)).spent - self._credit

    @asynccontextmanager
    async def reserve(self, most: float) -> AsyncIterator[Reservation]:
        # Calls in flight mostly cost less than was set aside, so room may yet come free.
        while most > self._credit and not self._draw(most - self._credit):
            if not self._outstanding:
                raise UserError(
                    f"the budget of {self.limit:g} is used up: {self.spent():.4g} is spent, and "
                    f"the next call may cost {most:.2g}; raise `budget` and run again to resume"
                )
            self._settled.clear()
            await self._settled.wait()
        reservation = Reservation(most)
        self._credit -= most
        self._outstanding += 1
        try:
            yield reservation
        finally:
            self._outstanding -= 1
            self._settled.set()
            self._credit += most - reservation.cost
            if not 0 <= self._credit <= 2 * self._advance:  # Other workers may need it.
                self.settle()

    def settle(self) -> None:
        """Leaves the store with what was really spent."""
        if self._credit:
            self._add(-self._credit, up_to=inf)

    @property
    def _advance(self) -> float:
        return _ADVANCE * (self.limit or 0)

    def _draw(self, needed: float) -> bool:
        limit = self.limit or 0
        return self._add(needed + self._advance, limit) or self._add(needed, limit)

    def _add(self, amount: float, up_to: float) -> bool:
        """By a conditional write, so that two runs cannot both take the last of it."""
        while True:
            spending = self._read(old := self._store.read(_FILE))
            spending.spent += amount
            spending.write_id = uuid4().hex
            if spending.spent > up_to:
                return False
            if self._store.swap(_FILE, old, spending.model_dump_json().encode()):
                self._credit += amount
                self._homes_file.unlink(missing_ok=True)
                return True

    def _read(self, stored: bytes | None) -> _Spending:
        try:
            spending = _Spending() if stored is None else _Spending.model_validate_json(stored)
        except ValidationError:
            raise UserError(
                f"{self._store.address(_FILE)} is damaged; restore it, or write "
                '{"spent": N} there, with the sum of `cost` in `model_calls`'
            ) from None
        file = self._homes_file
        if file.exists() and (stamp := file_stamp(file)) not in spending.migrated:
            spending.spent += _spent_in(file)
            spending.migrated.append(stamp)
        return spending


def _spent_in(file: Path) -> float:
    try:
        with closing(sqlite3.connect(file)) as database:
            return float(database.execute("SELECT spent FROM budget").fetchone()[0])
    except sqlite3.DatabaseError as error:
        raise UserError(f"{file} is damaged ({error}); restore it, or delete it") from None
