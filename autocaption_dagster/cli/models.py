"""Commands that put a role to work outside the pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import print_json_line
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.progress import log, progress
from autocaption_dagster.protocols import failure
from autocaption_dagster.settings.reflection import Dimension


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
    _fail_for(sorted({f"{row['clip']}: {row['error']}" for row in checked if "error" in row}))


def caption(
    videos: list[Path],
    checkpoint: Annotated[
        float | None, typer.Option(metavar="THRESHOLD", help="Use this threshold's adapter.")
    ] = None,
    dimension: Annotated[Dimension, typer.Option(help="What the caption is about.")] = "detailed",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Caption videos in one pass, with the base model or an adapter."""
    from autocaption_dagster.pipeline.checkpoint import tuned_captioner
    from autocaption_dagster.reflection.trajectory import caption, first_prompt
    from autocaption_dagster.video.video import Video

    opened, faults = [Video.from_file(path) for path in videos], []
    with open_pipeline(home, set_) as pipeline, progress("Captioning", len(opened)) as advance:
        roles, settings = pipeline.roles, pipeline.settings
        model = (
            roles.captioner
            if checkpoint is None
            else tuned_captioner(checkpoint, pipeline.store, roles, settings)
        )
        prompt = {str(dimension): first_prompt(dimension, roles.prompts, settings)}
        for video in opened:
            try:
                reply = roles.run(caption(video, prompt, 0, model, settings))[dimension]
                if reply is None:
                    raise BadVideo(failure("captioner"))
                print_json_line({"video": str(video.path), "caption": reply.text, "cut": reply.cut})
            except BadVideo as fault:
                print_json_line({"video": str(video.path), "caption": None, "error": str(fault)})
                faults.append(f"{video.path}: {fault}")
            advance()
    _fail_for(faults)


def serve(home: HomeOption = None, set_: SetOption = None) -> None:
    """Keep the managed vLLM servers up, for this home's runs to share, until interrupted."""
    with open_pipeline(home, set_) as pipeline:
        roles = pipeline.roles
        managed = [model for model in pipeline.settings.everyone() if model.backend == "managed"]
        roles.run(roles.loader.servers.keep_up([roles.pins.find(m, pin=True) for m in managed]))


def _fail_for(faults: list[str]) -> None:
    if faults:
        more = f" (and {len(faults) - 1} more videos)" if len(faults) > 1 else ""
        raise UserError(faults[0] + more)
