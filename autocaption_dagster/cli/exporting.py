"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import printable
from autocaption_dagster.errors import UserError

_BENCHMARK = ("benchmark", "mcts-vcb", "parquet")  # One folder holds both.
_DATASET = ("captions", "webdataset")
_FORMATS = (
    "benchmark, in MCTS-VCB's files and Parquet. dataset_captions: captions or webdataset. "
    "Training data: llama-factory, ms-swift or trl. "
    "Weights: merged or merged-sft."
)


def export(
    format_: Annotated[str, typer.Argument(metavar="FORMAT", help=_FORMATS)],
    out: Annotated[Path, typer.Argument(help="A new folder.")],
    threshold: Annotated[
        float | None, typer.Option(help="[default: all for a benchmark, and else the lowest]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A benchmark's. [default: the folder's]")] = None,
    dimension: Annotated[
        str | None, typer.Option(help="Of webdataset's texts. [default: the table's first]")
    ] = None,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Write a frozen benchmark, a captioned dataset, training data or merged weights."""
    from autocaption_dagster.export import benchmark, dataset, training

    format_, known = format_.lower(), (*_BENCHMARK, *_DATASET, *training.FORMATS)
    if format_ not in known:
        raise UserError(f"there is no format {format_!r}; choose from {', '.join(known)}")
    if format_ in _DATASET and threshold is not None:
        raise UserError(f"{format_} takes no --threshold; dataset.checkpoint chooses the adapter")
    if format_ != "webdataset" and dimension is not None:
        raise UserError("only webdataset takes --dimension")
    with open_existing(home, set_) as pipeline:
        if format_ in _BENCHMARK:
            benchmark.export(pipeline, out, threshold, name)
        elif format_ == "captions":
            dataset.export_captions(pipeline, out)
        elif format_ == "webdataset":
            dataset.export_shards(pipeline, out, dimension)
        else:
            lowest = pipeline.settings.thresholds[0]
            training.export(format_, pipeline, out, lowest if threshold is None else threshold)
    print(printable(str(out)))
