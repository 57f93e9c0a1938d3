"""The command that writes the report."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import printable


def report(
    out: Annotated[Path | None, typer.Option(help="[default: report/ in the home]")] = None,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Write a report that opens offline, and print its path."""
    from autocaption_dagster.report import write_report

    pipeline = open_existing(home, set_)
    print(printable(str(write_report(pipeline, (out or pipeline.home.path / "report").resolve()))))
