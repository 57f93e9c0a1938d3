"""Takes videos out of a report that is written already, with no need of its home."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from autocaption_dagster.report.folder import LEDGER, ReportFolder
from autocaption_dagster.report.scripts import read_script, script


def remove_videos(path: Path, ids: Collection[str]) -> None:
    """Their data, frames, files and lines in the list. Does nothing where there is no report."""
    if not ((path / LEDGER).exists() and (path / "videos.js").exists()):
        return
    folder = ReportFolder(path)
    about = read_script(path / "videos.js")
    shared = {line.get("file") for line in about["videos"]}  # The clips of a file share a link.
    about["videos"] = [line for line in about["videos"] if line["id"] not in ids]
    unused = shared - {line.get("file") for line in about["videos"]}
    folder.write("videos.js", script("REPORT", about))
    folder.remove(lambda name: PurePosixPath(name).stem in ids or name in unused)
