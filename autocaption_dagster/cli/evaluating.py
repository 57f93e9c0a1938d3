"""Commands that score captions, take people's verdicts, and freeze the benchmark."""

from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import print_csv, print_json_line, print_table
from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.pipeline import Pipeline

Split = Literal["test", "train", "all"]
_SHOWN = ("precision", "recall", "f1", "f1_low", "f1_high", "accuracy", "score")
_REPORTED = {
    "missing": "Videos with no caption, which score zero",
    "unknown": "Captions of no known video, left out",
    "other_split": "Captions of videos in the other split, left out (see --split)",
    "no_references": "Videos with no references, left out",
    "failed_videos": "Videos with a failed judgement, which counts as not entailed",
}


def evaluate(
    captions: Annotated[Path, typer.Argument(help="JSON lines or CSV of video and caption.")],
    references: Annotated[
        Path | None,
        typer.Option(
            help="A frozen benchmark, or a file of MCTS-VCB, DREAM-1K or VDC. "
            "[default: this home's benchmark]"
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="[default: the lowest of `thresholds`]")
    ] = None,
    split: Annotated[Split, typer.Option(help="Which of this home's videos to score.")] = "test",
    format_: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Score a file of captions."""
    from autocaption_dagster.pipeline.benchmarks import score_file

    with open_pipeline(home, set_) as pipeline:
        result = score_file(pipeline, captions, references, threshold, split)
    if format_ == "json":
        print_json_line(result)
    else:
        _print_scores(result)
    for key, heading in _REPORTED.items():
        if names := result[key]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            log.warning("%s: %s%s", heading, ", ".join(names[:5]), more)
    if result.get("note"):
        log.warning("%s", result["note"])
    if result["recall"] is None:
        raise UserError("there is no score, since the judge or the extractor gave no usable reply")


def review(
    file: Annotated[Path, typer.Argument(help="A CSV of key_point_id and verdict.")],
    draw: Annotated[
        int | None,
        typer.Option(min=1, help="Write FILE, with this many unchecked points at random."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="To draw from. [default: the highest, which covers the rest]"),
    ] = None,
    split: Annotated[Split, typer.Option(help="To draw from.")] = "all",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Take in people's verdicts on key points, or draw a sample."""
    from autocaption_dagster.benchmark.review import take_in

    with open_pipeline(home, set_) as pipeline:
        if draw is not None:
            _write_sample(pipeline, file, draw, threshold, split)
            return
        verdicts = list(take_in(file, pipeline.store).values())
    print(f"{verdicts.count(True)} accepted, {verdicts.count(False)} rejected")
    log.info("`autocaption run` brings the benchmark and its audit up to date.")


def _write_sample(
    pipeline: Pipeline, file: Path, count: int, threshold: float | None, split: Split
) -> None:
    from autocaption_dagster.benchmark.review import draw, verdicts
    from autocaption_dagster.pipeline.benchmarks import current_benchmark

    if file.exists():
        raise UserError(f"{file} exists, and may hold verdicts; draw into a new file")
    chosen = pipeline.settings.thresholds[-1] if threshold is None else threshold
    videos, _ = current_benchmark(pipeline, chosen, split)
    points = (
        vars(point) | {"video_id": video.id, "video": video.paths[0]}
        for video in videos
        for point in video.points
    )
    drawn = draw(points, verdicts(pipeline.store), count, pipeline.settings.seed)
    if not drawn:
        raise UserError(f"people have checked every point at {chosen}")
    columns = ("key_point_id", "verdict", "text", "category", "video")
    # Excel reads a CSV as UTF-8 only if it starts with the byte-order mark.
    with file.open("x", encoding="utf-8-sig", newline="") as sheet, redirect_stdout(sheet):
        print_csv(columns, ([point.get(column) for column in columns] for point in drawn))
    log.info("Wrote %d points to %s. Give each a verdict: accept or reject.", len(drawn), file)


def _print_scores(result: dict[str, Any]) -> None:
    parts = [("overall", result)] + [
        part
        for key in ("by_category", "by_genre", "by_subset")
        for part in result.get(key, {}).items()
    ]
    columns = [key for key in _SHOWN if result.get(key) is not None]
    print_table(
        [f"{result['metric']}, {result['videos']} video{'s' * (result['videos'] > 1)}", *columns],
        [[name, *(own[key] and round(own[key], 3) for key in columns)] for name, own in parts],
    )
