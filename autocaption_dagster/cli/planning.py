"""The `plan` command."""

from typing import Annotated, Literal

import typer

from autocaption_dagster.cli.options import (
    HomeOption,
    LimitOption,
    SetOption,
    UntilOption,
    VideosArgument,
    open_pipeline,
)
from autocaption_dagster.cli.output import print_json_line, print_table, printable
from autocaption_dagster.errors import UserError


def plan(
    videos: VideosArgument = None,
    until: UntilOption = None,
    limit: LimitOption = None,
    format_: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Show what a run would do and cost, and check what it needs. No model is called."""
    from autocaption_dagster.pipeline.plan import plan

    with open_pipeline(home, set_) as pipeline:
        made = plan(pipeline, videos, until, limit)
    if format_ == "json":
        print_json_line(vars(made) | {"checks": dict(made.checks)})
    elif not made.work:
        print("Every table is up to date.")
    else:
        print_table(list(made.work[0]), [list(row.values()) for row in made.work])
        left = "" if made.budget_left is None else f", of {made.budget_left:.2f} left in the budget"
        print(f"\nCost: about {made.cost:.2f}{left}.")
        if any(row["basis"] == "guessed" for row in made.work):
            print("Guesses become measurements after a run on a few videos: try `run --limit 3`.")
        for path in made.leaving:
            print(printable(f"leaves {path}"))
        for name, fault in made.checks:
            print(printable(f"FAILED {name}: {fault}" if fault else f"ok     {name}"))
    if faults := [fault for _, fault in made.checks if fault]:
        raise UserError(faults[0])
