"""The reply cache: no request is sent to a model twice."""

import json
import re
import sqlite3
from asyncio import Task
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

from autocaption_dagster.checksum import BLANK, Damaged, matches_checksum, with_checksum
from autocaption_dagster.files import locked

_DAMAGE = "malformed|not a database|unsupported file format|no such column|Could not decode"
_SEVERAL = ""  # In place of a video, for a reply that more than one has had.
_MOST_RECENT = 4096

# The id of the video that this task's requests are about, even those that do not show it.
OWNER: ContextVar[str | None] = ContextVar("owner", default=None)


class ReplyCache:
    def __init__(self, file: Path) -> None:
        self._file = file
        # Each reply that was read lately, and its video. A video's work asks for most many times.
        self._recent: dict[str, tuple[dict[str, Any], str | None]] = {}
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
            if "video" not in [
                name for _, name, *_ in database.execute("PRAGMA table_info(replies)")
            ]:
                database.execute("ALTER TABLE replies ADD COLUMN video TEXT")
        return database

    def get(self, keys: Collection[str]) -> dict[str, Any]:
        sql = "SELECT key, reply, video FROM replies WHERE key IN (SELECT value FROM json_each(?))"
        if len(self._recent) > _MOST_RECENT:
            self._recent.clear()
        if unread := [key for key in keys if key not in self._recent]:
            with self._naming_damage():
                rows = self._database.execute(sql, [json.dumps(unread)])
                self._recent |= {key: (_decoded(reply), video) for key, reply, video in rows}
        return {key: self._recent[key][0] for key in keys if key in self._recent}

    def put(self, replies: dict[str, Any], video: str | None = None) -> None:
        rows = [
            (key, with_checksum(json.dumps(reply | BLANK).encode()).decode(), video or OWNER.get())
            for key, reply in replies.items()
        ]
        for key in replies:
            self._recent.pop(key, None)
        with self._naming_damage(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", rows)

    def claim(self, keys: Collection[str], video: str | None) -> None:
        """Notes that these replies were replayed for a video, which one with no owner now has."""
        video, recent = video or OWNER.get(), self._recent
        keys = [key for key in keys if key not in recent or recent[key][1] not in (video, _SEVERAL)]
        if not (keys and video):
            return
        for key in keys:
            recent.pop(key, None)
        sql = """
            SELECT key, video IS NULL FROM replies WHERE key IN (SELECT value FROM json_each(?))
            AND (video IS NULL OR video NOT IN (?, ?))
        """
        with self._naming_damage():
            found = self._database.execute(sql, [json.dumps(keys), video, _SEVERAL])
            if owners := [(video if free else _SEVERAL, key) for key, free in found]:
                with self._database:
                    self._database.executemany("UPDATE replies SET video = ? WHERE key = ?", owners)

    def texts(self) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
        """Each reply that has a text, after its key and the one video that owns it, if any."""
        sql = """SELECT key, video, reply FROM replies WHERE instr(reply, '"text"')"""
        with self._naming_damage():
            for key, video, reply in self._database.execute(sql):
                yield key, video or None, _decoded(reply)

    def delete(self, keys: Iterable[str] = (), videos: Iterable[str] = ()) -> None:
        sql = """
            DELETE FROM replies WHERE key IN (SELECT value FROM json_each(?))
            OR video IN (SELECT value FROM json_each(?))
        """
        self._recent.clear()
        with self._naming_damage(), self._database:
            self._database.execute(sql, [json.dumps(list(keys)), json.dumps(list(videos))])

    def close(self) -> None:
        self._recent.clear()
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
