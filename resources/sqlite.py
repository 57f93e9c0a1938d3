"""Dagster's SQLite storage, with its connections kept open. The files are Dagster's own.

Dagster opens, syncs and closes a file for every event, which takes longer than most partitions do.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.instance import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster._serdes import ConfigurableClassData
from sqlalchemy import Connection, Engine, create_engine, event


def open_quickly(ref: InstanceRef) -> dg.DagsterInstance:
    """The same instance, for many short runs in this process. It captures no output.

    A capture would start two processes for each run, and take the terminal from the progress bars.
    """
    storage = ref.storage_data
    if storage and storage.class_name == DagsterSqliteStorage.__name__:
        storage = ConfigurableClassData(__name__, Storage.__name__, storage.config_yaml)
    uncaptured = ConfigurableClassData(
        "dagster._core.storage.noop_compute_log_manager", "NoOpComputeLogManager", "{}"
    )
    return dg.DagsterInstance.from_ref(
        ref._replace(storage_data=storage, compute_logs_data=uncaptured)
    )


def is_quick(instance: dg.DagsterInstance) -> bool:
    return instance.is_ephemeral or isinstance(instance.event_log_storage, _Events)


class Storage(DagsterSqliteStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        super().__init__(base_dir, inst_data)
        self._run_storage = _Runs(self._run_storage._conn_string)
        self._event_log_storage = _Events(self._event_log_storage._base_dir)
        _ask_once(self._run_storage, "has_run_stats_index_cols", "has_backfill_id_column")
        _ask_once(self._event_log_storage, "has_table", "has_asset_key_col")

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> DagsterSqliteStorage:  # type: ignore[override]
        return cls.from_local(inst_data=inst_data, **config_value)


def _ask_once(storage: object, *methods: str) -> None:
    """Dagster inspects the schema around each event, though only a migration changes it."""
    for name in methods:
        setattr(storage, name, cache(getattr(storage, name)))


def _engine(address: str) -> Engine:
    engine = create_engine(address, connect_args={"timeout": 30})
    # A power cut may then lose the last events, which the next run makes again from the store.
    event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous = NORMAL"))
    return engine


class _Runs(SqliteRunStorage):
    @cached_property
    def _open(self) -> Engine:
        return _engine(self._conn_string)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._open.begin() as connection:
            yield connection


class _Events(SqliteEventLogStorage):
    def __init__(self, base_dir: str) -> None:
        self._open = lru_cache(4)(self._open_shard)  # The index, and the runs under way.
        self._blank: sqlite3.Connection | None = None
        super().__init__(base_dir)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        with self._db_lock, self._open(shard).begin() as connection:
            yield connection

    def _open_shard(self, shard: str) -> Engine:
        """A run has a file to itself. The first is made by Dagster, and the rest are its copies."""
        file, engine = self.path_for_shard(shard), _engine(self.conn_string_for_shard(shard))
        if Path(file).exists():
            self._initdb(engine)
        elif self._blank:
            with closing(sqlite3.connect(file)) as copy:
                self._blank.backup(copy)
        else:
            self._initdb(engine)
            self._blank = sqlite3.connect(":memory:", check_same_thread=False)
            with closing(sqlite3.connect(file)) as made:
                made.backup(self._blank)
        return engine
