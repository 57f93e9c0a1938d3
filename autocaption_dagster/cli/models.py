"""Commands that put a role to work outside the pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, PrecisionOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import fail_for, print_json_line
from autocaption_dagster.progress import log


def verify(
    claims: Annotated[Path, typer.Argument(help="JSON lines or CSV: clip, claim and maybe label.")],
    videos: Annotated[Path, typer.Option(help="The folder that holds the clips.")],
    precision: PrecisionOption = 0.9,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Put claims about clips to the verifiers. With labels, also suggest their cut-offs."""
    from autocaption_dagster.search.calibration import summary
    from autocaption_dagster.search.claims import check_claims, read_claims

    read = read_claims(claims, videos)
    with open_pipeline(home, set_) as pipeline:
        checked = pipeline.roles.run(check_claims(read, pipeline.roles, pipeline.settings.limits))
    for claim in checked:
        print_json_line(claim.to_row())
    for line in summary(checked, precision):
        log.info("%s", line)
    fail_for(sorted({f"{c.claim.video}: {c.error}" for c in checked if c.point is None}))


def serve(home: HomeOption = None, set_: SetOption = None) -> None:
    """Keep the managed vLLM servers up, for runs to share."""
    with open_pipeline(home, set_) as pipeline:
        roles = pipeline.roles
        managed = [model for model in pipeline.settings.everyone() if model.backend == "managed"]
        roles.run(roles.loader.servers.keep_up([roles.pins.find(m, pin=True) for m in managed]))
