"""A folder of pages that opens offline: the overview, and each video with its review."""

from contextlib import suppress
from pathlib import Path
from typing import get_args
from uuid import uuid4

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.report.folder import ASSETS, PAGES, ReportFolder
from autocaption_dagster.report.funnel import count_at
from autocaption_dagster.report.media import Holding
from autocaption_dagster.report.overview import overview
from autocaption_dagster.report.scripts import read_script, script
from autocaption_dagster.report.videos import write_videos
from autocaption_dagster.store.damage import require_whole


def write_report(pipeline: Pipeline, out: Path, holding: Holding | None = None) -> Path:
    """Returns its index.html. Frames and copies that an earlier report there made are kept."""
    require_whole(pipeline.store)
    if not pipeline.store.heads("raw_videos"):
        raise UserError("there is nothing to report yet; start with `autocaption run`")
    facts, folder = overview(pipeline), ReportFolder(out)
    holding = holding or _earlier_holding(out)
    about = {
        "id": _identity(pipeline.home),
        "holding": holding,
        "categories": list(pipeline.settings.category_names),
        "videos": write_videos(pipeline, folder, holding),
    }
    folder.write("videos.js", script("REPORT", about))
    for file in ASSETS:
        folder.write(file.name, file.read_bytes())
    pages = Environment(
        loader=FileSystemLoader(PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    for name in ("video.html", "index.html"):
        folder.write(name, pages.get_template(name).render(facts, count_at=count_at).encode())
    folder.finish()
    return out / "index.html"


def _earlier_holding(out: Path) -> Holding:
    with suppress(FileNotFoundError):
        holding: Holding = read_script(out / "videos.js").get("holding")
        if holding in get_args(Holding):
            return holding
    return "link"


def _identity(home: Home) -> str:
    """A browser keeps unsaved reviews under it, so a new home at an old path must have another."""
    file = home.path / ".autocaption-id"
    if not file.exists():
        replace_text(file, uuid4().hex)
    return file.read_text(encoding="utf-8", errors="replace")
