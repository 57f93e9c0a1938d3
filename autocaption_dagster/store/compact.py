"""What is deleted from a SQLite file stays in its free pages and its write-ahead log."""

import sqlite3
from contextlib import closing
from pathlib import Path

from autocaption_dagster.errors import UserError

_PATIENCE_S = 30


def compact(file: Path) -> None:
    with closing(sqlite3.connect(file, timeout=_PATIENCE_S)) as database:
        try:
            database.execute("VACUUM")
            busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        except sqlite3.DatabaseError as error:
            raise UserError(f"{file} cannot be rewritten: {error}") from None
    if busy:
        raise UserError(f"another program is reading {file}; close it, and try again")
