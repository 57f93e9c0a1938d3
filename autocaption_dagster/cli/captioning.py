"""The `caption` command."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import fail_for, print_json_line
from autocaption_dagster.errors import BadVideo
from autocaption_dagster.progress import progress
from autocaption_dagster.protocols import failure
from autocaption_dagster.settings.reflection import Dimension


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
    fail_for(faults)
