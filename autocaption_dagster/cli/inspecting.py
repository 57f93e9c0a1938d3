"""Commands that show what is there, and call no model."""

import os
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import print_csv, print_json_line, print_table, printable
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.home import Home
from autocaption_dagster.progress import log
from autocaption_dagster.settings.layers import parse_assignments


def query(
    sql: Annotated[str, typer.Argument(help="DuckDB SQL. SHOW TABLES lists the tables.")],
    format_: Annotated[Literal["table", "csv", "jsonl"], typer.Option("--format")] = "table",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Run SQL over the current tables."""
    pipeline = open_existing(home, set_)
    result, status = pipeline.query(sql), pipeline.status()
    stale = {table: status.stale(table) for table in result.tables}
    if format_ == "jsonl":
        for row in result.rows():
            print_json_line(row)
    else:
        (print_csv if format_ == "csv" else print_table)(result.names, result.values())
    for table, reasons in stale.items():
        built = set(pipeline.store.partitions(table))
        lacking = [each for each in status.partitions(table) if built and each not in built]
        if reasons:
            reason = next(iter(reasons.values()))[0]
            log.warning("%s is stale (%s); see `autocaption lineage %s`", table, reason, table)
        elif lacking:
            log.warning("%s is not built; `autocaption run` builds it", lacking[0])


def lineage(
    table: str,
    threshold: Annotated[float | None, typer.Option(help="Only this threshold.")] = None,
    format_: Annotated[Literal["text", "jsonl"], typer.Option("--format")] = "text",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Show what fed a table, and what is stale and why."""
    from autocaption_dagster.pipeline.lineage import lineages

    pipeline = open_existing(home, set_)
    shown: dict[str, Any] = {}
    for facts in lineages(table, threshold, pipeline.store, pipeline.status()):
        if format_ == "jsonl":
            print_json_line(facts)
            continue
        print(facts.pop("partition"))
        for key, value in facts.items():
            repeated = key in ("models", "settings") and shown.get(key) == value
            _print_fact(key, "as above" if repeated else value, 1)
        shown = facts


def frames(
    video: Path,
    out: Annotated[Path, typer.Option(help="The folder for the images.")],
    count: Annotated[
        int | None, typer.Option(min=1, max=1000, help="[default: as many as the describer sees]")
    ] = None,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Write the frames that a model would see, as PNG files."""
    from autocaption_dagster.video.video import Video

    settings = Home.at(home).settings(parse_assignments(set_ or []))
    describer = settings.cast("describer")[0]
    try:
        seen = Video.within_limits(video, settings.limits).frames(
            count or describer.frames, describer.pixels, describer.reader
        )
    except BadVideo as fault:
        raise UserError(f"{video}: {fault}") from None
    files = {}
    for number, (image, time) in enumerate(zip(seen.images, seen.times, strict=True)):
        image.save(picture := BytesIO(), "PNG")
        files[out / f"{video.stem}_{number:03}_{time:.3f}s.png"] = picture.getvalue()
    for file, data in files.items():
        if os.path.lexists(file) and not (file.is_file() and file.read_bytes() == data):
            raise UserError(f"{file} exists already; move it, or choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        if not file.exists():
            file.write_bytes(data)
        print(printable(str(file)))


def _print_fact(key: str, value: object, depth: int) -> None:
    indent = "  " * depth
    if isinstance(value, dict) and value:
        print(f"{indent}{printable(key)}:")
        for inner, its in value.items():
            _print_fact(inner, its, depth + 1)
    elif value not in (None, [], {}):
        text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
        print(indent + printable(f"{key}: {text}"))
