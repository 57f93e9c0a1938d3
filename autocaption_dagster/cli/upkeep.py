"""Commands that keep a home going: cutting long videos, pruning, and Celery workers."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import fail_for, printable
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.home import HOME_VARIABLE, Home
from autocaption_dagster.progress import log


def cut(
    videos: Annotated[list[Path], typer.Argument(help="Video files, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the clips and their list.")] = Path(
        "clips"
    ),
    min_seconds: Annotated[
        float, typer.Option(min=0.1, help="A shorter scene joins the next.")
    ] = 2,
    max_seconds: Annotated[float, typer.Option(min=1, help="A longer scene is cut evenly.")] = 30,
) -> None:
    """Write each shot of some videos as a file, with its sound, and list them."""
    from autocaption_dagster.video import cut
    from autocaption_dagster.video.list_file import group_in_name
    from autocaption_dagster.video.source import walk
    from autocaption_dagster.video.video import Video

    if min_seconds * 2 > max_seconds:
        raise UserError("--max-seconds must be at least twice --min-seconds")
    files = [Path(f) for named in videos for f in ([named] if named.is_file() else walk(named))]
    if not (files := [file for file in files if not group_in_name(file.name)]):
        raise UserError(f"{videos[0]} holds no videos, but for clips that are cut already")
    faults = []
    for file in files:
        try:
            clips = cut.cut(Video.from_file(file), out, min_seconds, max_seconds)
            log.info("%s: %d clip%s", file, len(clips), "s" * (len(clips) > 1))
        except BadVideo as fault:
            faults.append(f"{file}: {fault}")
    if len(faults) < len(files):
        print(printable(str(out / cut.LIST)))
    fail_for(faults)


def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files.")] = False,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Delete the old versions of tables that nothing refers to."""
    from autocaption_dagster.store.prune import prune

    store = open_existing(home, set_).store
    files = prune(store, dry_run=dry_run)
    for file in files:
        print(printable(store.folder.address(file.key)))
    megabytes = sum(file.size for file in files) / 1e6
    log.info(
        "%s %d files, %.1f MB.", "Would delete" if dry_run else "Deleted", len(files), megabytes
    )


def worker(
    queue: Annotated[
        list[str] | None, typer.Option(help="inference or training. Repeatable. [default: both]")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Take Dagster runs from Celery's queues, one at a time."""
    if not find_spec("dagster_celery"):
        raise UserError("a worker needs the `workers` extra: pip install '.[workers]'")
    from autocaption_dagster.cli.runs import open_instance
    from autocaption_dagster.jobs.workers import work

    place = Home.at(home)
    place.settings()
    os.environ.update({HOME_VARIABLE: str(place.path), "DAGSTER_HOME": str(place.dagster)})
    with open_instance(place) as instance:
        launcher = instance.run_launcher
    work(launcher, queue)


COMMANDS = (cut, prune, worker)
