"""Commands that score captions and take people's verdicts."""

from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from autocaption_dagster.cli.options import HomeOption, PrecisionOption, SetOption, open_pipeline
from autocaption_dagster.cli.output import print_csv, print_json_line, print_table
from autocaption_dagster.errors import UserError, some_of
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
        _warn_of(heading, result[key])
    if result.get("note"):
        log.warning("%s", result["note"])
    if result["recall"] is None:
        raise UserError("there is no score, since the judge or the extractor gave no usable reply")


def review(
    file: Annotated[
        Path, typer.Argument(help="CSV or JSON lines: key_point_id, verdict, text and video.")
    ],
    draw: Annotated[
        int | None,
        typer.Option(min=1, help="Write FILE, with this many unchecked points at random."),
    ] = None,
    doubtful: Annotated[
        bool, typer.Option("--doubtful", help="Draw those that the verifiers were least sure of.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(help="To draw from. [default: the highest, which covers the rest]"),
    ] = None,
    split: Annotated[Split, typer.Option(help="To draw from.")] = "all",
    precision: PrecisionOption = 0.9,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Take in people's verdicts, corrections and new key points, or draw a sample."""
    if doubtful and draw is None:
        raise UserError("--doubtful chooses the points of a draw; add --draw N")
    with open_pipeline(home, set_) as pipeline:
        if draw is None:
            _take_in(pipeline, file, precision)
        else:
            chosen = pipeline.settings.thresholds[-1] if threshold is None else threshold
            _write_sample(pipeline, file, draw, chosen, split, doubtful=doubtful)


def _take_in(pipeline: Pipeline, file: Path, precision: float) -> None:
    from autocaption_dagster.pipeline.reviews import suggested_cutoffs, take_in

    counts, overturned, outdated = take_in(file, pipeline)
    kinds = ["accepted", "rejected", *(kind for kind in ("corrected", "added") if counts[kind])]
    print(", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    _warn_of("Lines that overturn an earlier verdict", [line.place for line in overturned])
    _warn_of("Lines left out, since a newer review stands", [line.place for line in outdated])
    if lines := suggested_cutoffs(pipeline, precision):
        log.info("The verifiers, against all of people's verdicts:")
    for line in lines:
        log.info("%s", line)
    log.info("`autocaption run` brings the benchmark and its audit up to date.")


def _write_sample(
    pipeline: Pipeline, file: Path, count: int, threshold: float, split: Split, *, doubtful: bool
) -> None:
    from autocaption_dagster.pipeline.draws import Question, draw

    if file.exists():
        raise UserError(f"{file} exists, and may hold verdicts; draw into a new file")
    drawn = draw(pipeline, count, threshold, split, doubtful=doubtful)
    columns = Question._fields if any(line.clip for line in drawn) else Question._fields[:-1]
    if "json" in file.suffix.lower():
        with file.open("x", encoding="utf-8") as lines:
            for line in drawn:
                print_json_line(dict(zip(columns, line, strict=False)), lines)
    else:  # Excel reads a CSV as UTF-8 only if it starts with the byte-order mark.
        with file.open("x", encoding="utf-8-sig", newline="") as sheet, redirect_stdout(sheet):
            print_csv(columns, (line[: len(columns)] for line in drawn))
    log.info("Wrote %d points to %s. Give each a verdict: accept or reject.", len(drawn), file)


def _warn_of(heading: str, names: list[str]) -> None:
    if names:
        log.warning("%s: %s", heading, some_of(names))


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
