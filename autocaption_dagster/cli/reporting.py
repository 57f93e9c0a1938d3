"""The command that writes the report."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import printable


def report(
    out: Annotated[Path | None, typer.Option(help="[default: report/ in the home]")] = None,
    videos: Annotated[
        Literal["link", "copy", "none"] | None,
        typer.Option(
            help="What the folder holds of each video: a link, a playable copy, or only frames. "
            "[default: as in the last report there, or link]"
        ),
    ] = None,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Write a report that opens offline, and print its path."""
    from autocaption_dagster.report import write_report

    with open_existing(home, set_) as pipeline:
        index = write_report(pipeline, (out or pipeline.home.path / "report").resolve(), videos)
    print(printable(str(index)))
