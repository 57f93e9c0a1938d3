"""Keeps what a run's models have spent in the store's `model_calls`."""

import time
from math import inf
from uuid import uuid4

from autocaption_dagster.models.ledger import Ledger
from autocaption_dagster.store.logs import Logs
from autocaption_dagster.store.tables import Row


class Spending:
    def __init__(self, ledger: Ledger, logs: Logs, run_id: str) -> None:
        self._ledger, self._logs, self._run_id = ledger, logs, run_id
        self._file_name = uuid4().hex  # One run may be several processes.
        self._saved_rows: list[Row] = []
        self._saved_at = -inf

    def save(self, after_s: float = 0) -> None:
        """Does nothing if the last save was less than `after_s` ago."""
        if time.monotonic() < self._saved_at + after_s:
            return
        rows = [{"run_id": self._run_id} | row for row in self._ledger.rows()]
        if rows != self._saved_rows:
            self._logs.save("model_calls", self._file_name, rows)
            self._saved_rows, self._saved_at = rows, time.monotonic()
