"""The `forget` command."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from autocaption_dagster.cli.options import HomeOption, SetOption, open_existing
from autocaption_dagster.cli.output import printable
from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.progress import log
from autocaption_dagster.storage import on_s3

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.selection import Selection
    from autocaption_dagster.store.store import Store


def forget(
    videos: Annotated[list[str], typer.Argument(help="Each an id, a path or a file's name.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    home: HomeOption = None,
    set_: SetOption = None,
) -> None:
    """Remove all that the home and the store hold of videos, and name the adapters they trained."""
    from autocaption_dagster.pipeline import forget
    from autocaption_dagster.pipeline.selection import select

    with open_existing(home, set_) as pipeline:
        forget.require_ready(pipeline.store)
        _show(chosen := select(pipeline.store, videos), pipeline.store)
        if not (yes or _is_confirmed()):
            raise UserError("nothing was changed; confirm with --yes")

        def elsewhere() -> None:
            _from_reports(pipeline.home, chosen)
            _from_dagster(pipeline.home, chosen)

        forget.forget(pipeline, chosen, elsewhere)
    log.info("Forgotten. `autocaption run` brings the tables up to date.")
    if any(chosen.adapters.values()):
        log.info("It also trains new adapters; those named above stay until you delete them.")
    if any(pipeline.settings.training.start_from in paths for paths in chosen.adapters.values()):
        log.warning("training.start_from names one of them, so unset it before that run.")
    if on_s3(pipeline.settings.store):
        log.info("Run this in each home that shares the store, and expire any old object versions.")


def _show(chosen: Selection, store: Store) -> None:
    paths = {row["video_id"]: row["path"] for row in chosen.rows if row["path"]}
    for video in sorted(chosen.ids):
        print(printable(f"video {video} {paths.get(video, '')}".rstrip()))
    for adapter in sorted(set().union(*chosen.adapters.values())):
        print(printable(f"adapter {store.folder.address(adapter)}"))
    if not any(chosen.adapters.values()):
        log.info("No adapter was trained on %s.", "it" if len(chosen.ids) == 1 else "them")
    for path in chosen.near_copies:
        log.warning("%s has a near-copy, which stays unless you name it too.", path)
    sys.stdout.flush()


def _is_confirmed() -> bool:
    try:
        return typer.confirm("This cannot be undone. Go on?", err=True)
    except typer.Abort:  # There is nobody to ask.
        return False


def _from_reports(home: Home, chosen: Selection) -> None:
    from autocaption_dagster.report.folder import LEDGER
    from autocaption_dagster.report.removal import remove_videos

    for ledger in home.path.rglob(LEDGER):
        remove_videos(ledger.parent, chosen.ids)
        for file in ledger.parent.glob("*/*"):  # A report that was cut short does not list them.
            if file.parent.name in ("data", "frames") and (
                file.stem in chosen.ids or file.suffix == ".draft"
            ):
                file.unlink()


def _from_dagster(home: Home, chosen: Selection) -> None:
    if not home.dagster.exists():
        return
    from dagster._core.storage.event_log import SqlEventLogStorage

    from autocaption_dagster.assets.erase import HistoryEraser
    from autocaption_dagster.cli.runs import open_instance
    from autocaption_dagster.resources.sqlite import is_quick

    eraser = HistoryEraser(chosen.ids, chosen.unnamer())
    with open_instance(home) as instance:
        if not is_quick(instance) and isinstance(instance.event_log_storage, SqlEventLogStorage):
            with instance.event_log_storage.index_connection() as database:
                eraser.in_database(database)
    eraser.in_folder(home.dagster)
