"""The `caption` command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import fail_for, print_json_line
from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replacing
from autocaption_dagster.progress import progress
from autocaption_dagster.rows import Row
from autocaption_dagster.settings.reflection import Variant


def caption(
    videos: Annotated[list[Path], typer.Argument(help="Video files, or folders of them.")],
    checkpoint: Annotated[
        float | None, typer.Option(metavar="THRESHOLD", help="Use this threshold's adapter.")
    ] = None,
    sft: Annotated[bool, typer.Option("--sft", help="Use `sft_checkpoint`'s adapter.")] = False,
    variant: Annotated[
        Variant, typer.Option(help="Put the principles in the prompt, or reflect on each caption.")
    ] = "one-pass",
    dimension: Annotated[
        str | None, typer.Option(help="What the caption is about. [default: detailed]")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(help="Ask this, in place of a dimension's prompt.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write the JSON lines to this file.")] = None,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Caption videos, with the base model or an adapter."""
    from autocaption_dagster.pipeline.captioner import captioner_of, checkpoint_at
    from autocaption_dagster.pipeline.captioning import Asking, caption_files

    if sft and checkpoint is None:
        raise UserError("--sft needs --checkpoint THRESHOLD")
    if variant == "reflection" and checkpoint is not None:
        raise UserError("--variant reflection runs the base model, so it takes no --checkpoint")
    if prompt is not None and (dimension or variant != "one-pass"):
        raise UserError("--prompt is asked as it stands, so it takes no --dimension or --variant")
    if prompt is not None and not prompt.strip():
        raise UserError("--prompt is empty")
    files, faults = [file for named in videos for file in _files(named)], []
    with (
        open_pipeline(home, set_) as pipeline,
        _lines_to(out) as lines,
        progress("Captioning", len(files)) as advance,
    ):

        def write(row: Row) -> None:
            print_json_line(row, lines)
            if "error" in row:
                faults.append(f"{row['video']}: {row['error']}")
            advance()

        roles, settings = pipeline.roles, pipeline.settings
        model = captioner_of(checkpoint_at(checkpoint, sft=sft), pipeline.store, roles, settings)
        asking = Asking(dimension or "detailed", variant, prompt)
        roles.run(caption_files(files, asking, model, roles, settings, write))
    fail_for(faults)


def _files(named: Path) -> list[Path]:
    from autocaption_dagster.video.source import walk
    from autocaption_dagster.video.video import require_file

    if not named.is_dir():
        require_file(named)
        return [named]
    if not (found := walk(named)):
        raise UserError(f"{named} holds no videos")
    return list(map(Path, found))


@contextmanager
def _lines_to(out: Path | None) -> Iterator[TextIO | None]:
    """The file appears when it is whole. A run that is stopped leaves its replies in the cache."""
    from autocaption_dagster.video.source import SUFFIXES

    if out is None:
        yield None
        return
    if out.suffix.lower() in SUFFIXES or (out.exists() and not out.is_file()):
        raise UserError(f"--out names a file for the captions, such as captions.jsonl; not {out}")
    with (
        replacing(out) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        yield file
