"""The reply cache: no request is sent to a model twice."""

import json
import re
import sqlite3
from asyncio import Task
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from autocaption_dagster.checksum import BLANK, Damaged, matches_checksum, with_checksum
from autocaption_dagster.files import locked

_DAMAGE = "malformed|not a database|unsupported file format|no such column|Could not decode"


class ReplyCache:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.in_flight: dict[str, Task[dict[str, Any]]] = {}

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # SQLite's time-out does not cover the switch to WAL.
        with locked(self._file.with_suffix(".lock"), "the reply cache"):
            database = sqlite3.connect(self._file, timeout=60, check_same_thread=False)
            database.executescript("""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT) WITHOUT ROWID;
            """)
        return database

    def get(self, keys: Iterable[str]) -> dict[str, Any]:
        sql = "SELECT key, reply FROM replies WHERE key IN (SELECT value FROM json_each(?))"
        with self._naming_damage():
            rows = self._database.execute(sql, [json.dumps(list(keys))])
            return {key: _decoded(reply) for key, reply in rows}

    def put(self, replies: dict[str, Any]) -> None:
        rows = [
            (key, with_checksum(json.dumps(reply | BLANK).encode()).decode())
            for key, reply in replies.items()
        ]
        with self._naming_damage(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", rows)

    def close(self) -> None:
        if database := self.__dict__.pop("_database", None):
            database.close()

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            if isinstance(error, sqlite3.Error) and not re.search(_DAMAGE, str(error)):
                raise
            remedy = (
                "restore it, or move it away with its -wal and -shm files: "
                "only work that is not in the store is then paid for again"
            )
            raise Damaged(str(self._file), remedy=remedy) from None


def _decoded(text: str) -> dict[str, Any]:
    if matches_checksum(str.encode(text)) is False:
        raise ValueError("the checksum does not match")
    return {key: value for key, value in json.loads(text).items() if key not in BLANK}
