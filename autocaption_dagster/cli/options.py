"""The options that every command takes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autocaption_dagster.errors import UserError
from autocaption_dagster.settings.layers import parse_assignments

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.pipeline import Pipeline

HomeOption = Annotated[
    Path | None,
    typer.Option(
        "--home",
        help="The folder that holds the state. [default: $AUTOCAPTION_HOME, or ./autocaption-home]",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting this once. Repeatable."),
]
VideosArgument = Annotated[
    str | None,
    typer.Argument(help="A folder, an s3:// prefix or a list file. [default: the home's source]"),
]
UntilOption = Annotated[
    str | None, typer.Option("--until", metavar="TABLE", help="Build only it, and what it needs.")
]
LimitOption = Annotated[
    int | None,
    typer.Option("--limit", min=1, help="Take in new videos only until the home holds this many."),
]
PrecisionOption = Annotated[
    float, typer.Option(min=0, max=1, help="What the suggested cut-offs aim for.")
]


def open_pipeline(home: Path | None, assignments: list[str] | None) -> Pipeline:
    from autocaption_dagster.pipeline.pipeline import Pipeline

    return Pipeline(home, parse_assignments(assignments or []))


def open_existing(home: Path | None, assignments: list[str] | None) -> Pipeline:
    pipeline = open_pipeline(home, assignments)
    if not pipeline.home.path.exists():
        raise UserError(f"there is no home at {pipeline.home.path}; name one with --home")
    return pipeline
