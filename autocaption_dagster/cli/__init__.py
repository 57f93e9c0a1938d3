"""The `autocaption` program. Commands import what they need when run, so that it starts quickly."""

import gc
import io
import logging
import sqlite3
import sys

import typer

from autocaption_dagster.cli import (
    building,
    captioning,
    evaluating,
    exporting,
    forgetting,
    inspecting,
    models,
    planning,
    reporting,
    upkeep,
)
from autocaption_dagster.cli.output import printable
from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log, stderr

app = typer.Typer(
    help="Turns unlabelled videos into an auditable caption benchmark and a better captioner.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(building.demo, building.init, planning.plan, building.run, building.ui),
    *(inspecting.query, inspecting.lineage, inspecting.frames),
    *(models.verify, captioning.caption, models.serve),
    *(evaluating.evaluate, evaluating.review),
    *(exporting.export, reporting.report),
    forgetting.forget,
    *upkeep.COMMANDS,
):
    app.command()(command)


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(printable(record.getMessage()))


def main(arguments: list[str] | None = None) -> None:
    log.handlers, log.propagate = [_AboveTheBar()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results are UTF-8 whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="autocaption")
    except Exception as error:
        if not (cause := _users_own(error)):
            raise
        stderr.print(f"Error: {printable(cause)}")
        sys.exit(1)


def program() -> None:
    """`main`, in a process of its own."""
    # Dagster's imports make a million objects that never die, and each collection walks them all.
    gc.set_threshold(50_000)
    try:
        main()
    finally:
        if "torch" not in sys.modules:  # Its compiler would print each frozen object as a leak.
            gc.freeze()  # Or Python walks them again as it exits.


def _users_own(error: BaseException | None) -> str | None:
    """What the user can put right, even where Dagster or its database has wrapped it."""
    if isinstance(error, sqlite3.OperationalError) and "disk" in str(error):
        return f"{error}; the home's disk may be full. Finished work is kept."
    if isinstance(error, UserError | OSError):
        return str(error)
    return _users_own(error.__cause__) if error else None
