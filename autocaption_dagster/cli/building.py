"""Commands that set a home up and fill it."""

import json
import os
import shutil
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autocaption_dagster.cli.options import (
    HomeOption,
    LimitOption,
    SetOption,
    UntilOption,
    VideosArgument,
    open_pipeline,
)
from autocaption_dagster.errors import UserError
from autocaption_dagster.home import HOME_VARIABLE, SET_VARIABLE, WATCH_VARIABLE, Home
from autocaption_dagster.progress import log
from autocaption_dagster.settings.layers import flatten, parse_assignments, read_layer, resolve

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.pipeline import Pipeline

_LOCATION = "autocaption_dagster.definitions"
_SAMPLES = Path(__file__).parents[1] / "samples"


def demo(home: HomeOption = None, set_: SetOption = None) -> None:
    """Run the whole chain on four clips, in ./autocaption-demo."""
    from autocaption_dagster.cli.tour import show_tour

    place, shortened = Home.at(home, "autocaption-demo"), read_layer(_SAMPLES / "demo.toml")
    clips = place.locate(shortened["videos"])
    place.settings(parse_assignments(set_ or []))  # A mistake here should leave nothing behind.
    place.check_source(str(clips))
    if not place.settings_file.exists():
        place.write_settings(shortened)
    if not clips.exists():
        shutil.copytree(_SAMPLES, clips, ignore=shutil.ignore_patterns("*.toml"))
    with open_pipeline(place.path, set_) as pipeline:
        now, full = (flatten(s.model_dump()) for s in (pipeline.settings, resolve({})))
        cuts = [
            f"{k} = {now[k]} (not {full[k]})"
            for k in flatten(shortened)
            if "." in k and now[k] != full[k]
        ]
        if cuts:
            log.info("The demo is smaller than the cpu profile: %s.", ", ".join(cuts))
        _bring_up_to_date(pipeline, str(clips), set_)
        show_tour(pipeline)


def init(
    profile: Annotated[str, typer.Option(help="The bundled settings to start from.")] = "cpu",
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Write a commented autocaption.toml, with any --set values in it."""
    place, chosen = Home.at(home), {"profile": profile} | parse_assignments(set_ or [])
    place.write_settings(chosen)
    print(place.settings_file)


def run(
    videos: VideosArgument = None,
    until: UntilOption = None,
    limit: LimitOption = None,
    batch: Annotated[
        list[str] | None, typer.Option(help="Only this batch: batch-0002, or 2. Repeatable.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Try quarantined videos again.")] = False,
    accept_removals: Annotated[
        bool,
        typer.Option("--accept-removals", help="Go on though many videos have left the source."),
    ] = False,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Bring the tables up to date with a source of videos."""
    batches = [f"batch-{name:0>4}" if name.isdigit() else name for name in batch or []] or None
    with open_pipeline(home, set_) as pipeline:
        chosen = {"until": until, "limit": limit, "batches": batches, "retry": retry}
        _bring_up_to_date(pipeline, videos, set_, **chosen, accept_removals=accept_removals)


def ui(
    videos: VideosArgument = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    watch: Annotated[
        bool, typer.Option("--watch", help="Take in new videos as they land, and retrain.")
    ] = False,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Serve the Dagster UI on this machine, with its daemon."""
    from autocaption_dagster.assets.partitions import register_batches
    from autocaption_dagster.cli.runs import open_instance, run_job
    from autocaption_dagster.resources.prefix import Prefix

    try:  # Dagster would carry on without its web server, and the port show another home.
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise UserError(f"cannot listen on port {port}; choose another --port ({error})") from None
    with open_pipeline(home, set_) as pipeline:
        if videos is not None:
            pipeline.open_source(videos, skipped=lambda *_: None)
        if watch:
            pipeline.source()
        elif videos is not None:
            # A backfill covers only the batches that exist as it starts.
            run_job(pipeline.home, parse_assignments(set_ or []), "index_videos", {})
        with open_instance(pipeline.home) as instance:
            register_batches(instance, pipeline, Prefix())
    job = f"http://127.0.0.1:{port}/locations/{_LOCATION}/jobs/build_all/playground"
    log.info("Starting the UI. To build every table, launch a run at %s", job)
    environment = {
        **os.environ,
        "PYTHONWARNINGS": "ignore:Function `dev_command` is superseded",  # By another package.
        "DAGSTER_HOME": str(pipeline.home.dagster),
        HOME_VARIABLE: str(pipeline.home.path),
        SET_VARIABLE: json.dumps(parse_assignments(set_ or [])),
        WATCH_VARIABLE: str(int(watch)),
    }
    # Dagster imports from the working directory first, and reads any .env that it finds there.
    os.chdir(pipeline.home.dagster)
    location = ["-m", _LOCATION, "--host", "127.0.0.1", "--port", str(port)]
    # Dagster treats SIGTERM as it does SIGINT, which a background job starts out ignoring.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *location], environment)


def _bring_up_to_date(
    pipeline: Pipeline, videos: str | None, assignments: list[str] | None, **config: Any
) -> None:
    from autocaption_dagster.pipeline.preflight import check_allowed
    from autocaption_dagster.pipeline.stages import tables_to_build

    # Before Dagster's slow import, so that a mistake shows at once.
    check_allowed(pipeline.settings, tables_to_build(pipeline.settings, config.get("until")))
    pipeline.open_source(videos, skipped=lambda *_: None)  # The run names them.

    from autocaption_dagster.cli.runs import run_job

    run_job(pipeline.home, parse_assignments(assignments or []), "build_all", {"build": config})
    log.info("Done: all that was asked for is up to date.")
