"""Commands that put a role to work outside the pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import fail_for, print_json_line
from autocaption_dagster.progress import log


def verify(
    claims: Annotated[Path, typer.Argument(help="JSON lines of clip, claim and, if known, label.")],
    videos: Annotated[Path, typer.Option(help="The folder that holds the clips.")],
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Put claims about clips to the verifiers."""
    from autocaption_dagster.search.claims import accuracy, check_claims, read_claims

    read = read_claims(claims, videos)
    with open_pipeline(home, set_) as pipeline:
        checked = pipeline.roles.run(check_claims(read, pipeline.roles))
    for row in checked:
        print_json_line(row)
    if summary := accuracy(read, checked):
        log.info("%s", summary)
    fail_for(sorted({f"{row['clip']}: {row['error']}" for row in checked if "error" in row}))


def serve(home: HomeOption = None, set_: SetOption = None) -> None:
    """Keep the managed vLLM servers up, for this home's runs to share, until interrupted."""
    with open_pipeline(home, set_) as pipeline:
        roles = pipeline.roles
        managed = [model for model in pipeline.settings.everyone() if model.backend == "managed"]
        roles.run(roles.loader.servers.keep_up([roles.pins.find(m, pin=True) for m in managed]))
