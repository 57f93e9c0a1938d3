"""Takes videos out of what a home's Dagster instance has recorded: previews, messages and logs.

Dagster can only delete whole runs or assets, which would take other videos' history with them.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine, inspect, text
from sqlalchemy.engine import URL
from sqlalchemy.exc import DatabaseError

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replacing
from autocaption_dagster.store.compact import compact

_COLUMNS = {
    "event_logs": "event",
    "asset_keys": "last_materialization",
    "asset_check_executions": "evaluation_event",
    "runs": "run_body",
    "run_tags": "value",
    "job_ticks": "tick_body",
    "bulk_actions": "body",
}
_LOG_SUFFIXES = (".out", ".err", ".log")


@dataclass(frozen=True)
class HistoryEraser:
    ids: Collection[str]
    unnamed: Callable[[str], str]

    def in_folder(self, folder: Path) -> None:
        for file in sorted(folder.rglob("*")):
            if file.suffix == ".db":
                self._in_sqlite(file)
            elif file.suffix in _LOG_SUFFIXES and file.is_file():
                self._in_log(file)

    def in_database(self, database: Connection) -> None:
        for table in _COLUMNS.keys() & inspect(database).get_table_names():
            column = _COLUMNS[table]
            rows = database.execute(text(f"SELECT id, {column} FROM {table}"))
            changes = [
                {"id": key, "body": changed}
                for key, body in rows
                if body and (changed := self._erased(body)) != body
            ]
            if changes:
                update = f"UPDATE {table} SET {column} = :body WHERE id = :id"
                database.execute(text(update), changes)

    def _in_sqlite(self, file: Path) -> None:
        address = URL.create("sqlite", database=str(file))
        engine = create_engine(address, poolclass=NullPool, connect_args={"timeout": 30})
        try:
            with engine.begin() as database:
                self.in_database(database)
        except DatabaseError as error:
            raise UserError(f"{file} cannot be rewritten: {error.orig}") from None
        # Even if no row changed: one that Dagster has replaced may be in a free page.
        compact(file)

    def _in_log(self, file: Path) -> None:
        logged = file.read_bytes().decode(errors="surrogateescape")
        if (changed := self.unnamed(logged)) != logged:
            with replacing(file) as draft:
                draft.write_bytes(changed.encode(errors="surrogateescape"))

    def _erased(self, body: str) -> str:
        if '"TableRecord"' in body and any(video in body for video in self.ids):
            body = json.dumps(json.loads(body, object_hook=self._without_their_rows))
        return self.unnamed(body)

    def _without_their_rows(self, value: dict[str, Any]) -> dict[str, Any]:
        if isinstance(records := value.get("records"), list):
            value["records"] = [r for r in records if r["data"].get("video_id") not in self.ids]
        return value
