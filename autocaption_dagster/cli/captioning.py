"""The `caption` command."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import fail_for, print_json_line
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.progress import progress
from autocaption_dagster.settings.reflection import Variant


def caption(
    videos: list[Path],
    checkpoint: Annotated[
        float | None, typer.Option(metavar="THRESHOLD", help="Use this threshold's adapter.")
    ] = None,
    sft: Annotated[bool, typer.Option("--sft", help="Use `sft_checkpoint`'s adapter.")] = False,
    variant: Annotated[
        Variant, typer.Option(help="Put the principles in the prompt, or reflect on each caption.")
    ] = "one-pass",
    dimension: Annotated[str, typer.Option(help="What the caption is about.")] = "detailed",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Caption videos, with the base model or an adapter."""
    from autocaption_dagster.pipeline.checkpoint import tuned_captioner
    from autocaption_dagster.reflection.variants import caption_by
    from autocaption_dagster.store.tables.training import DPO_CHECKPOINT, SFT_CHECKPOINT
    from autocaption_dagster.video.video import Video, require_file

    if sft and checkpoint is None:
        raise UserError("--sft needs --checkpoint THRESHOLD")
    if variant == "reflection" and checkpoint is not None:
        raise UserError("--variant reflection runs the base model, so it takes no --checkpoint")
    table = SFT_CHECKPOINT if sft else DPO_CHECKPOINT
    for path in videos:
        require_file(path)
    faults = []
    with open_pipeline(home, set_) as pipeline, progress("Captioning", len(videos)) as advance:
        roles, settings = pipeline.roles, pipeline.settings
        model = (
            roles.captioner
            if checkpoint is None
            else tuned_captioner(checkpoint, pipeline.store, roles, settings, table)
        )
        for path in videos:
            try:
                video = Video.within_limits(path, settings.limits)
                reply = roles.run(caption_by(variant, video, dimension, model, roles, settings))
                print_json_line({"video": str(path), "caption": reply.text, "cut": reply.cut})
            except BadVideo as fault:
                print_json_line({"video": str(path), "caption": None, "error": str(fault)})
                faults.append(f"{path}: {fault}")
            advance()
    fail_for(faults)
