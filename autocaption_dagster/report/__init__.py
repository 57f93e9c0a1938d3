"""A folder of pages that opens offline: the overview, and each video with its review."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.report.folder import ReportFolder
from autocaption_dagster.report.overview import overview
from autocaption_dagster.report.scripts import script
from autocaption_dagster.report.videos import write_videos
from autocaption_dagster.store.damage import require_whole

_PAGES = Path(__file__).with_name("pages")


def write_report(pipeline: Pipeline, out: Path) -> Path:
    """Returns its index.html. Frames that an earlier report there made are kept."""
    require_whole(pipeline.store)
    if not pipeline.store.heads("raw_videos"):
        raise UserError("there is nothing to report yet; start with `autocaption run`")
    facts, folder = overview(pipeline), ReportFolder(out)
    about = {
        "id": digest(pipeline.store.folder.address("")),  # Keeps two homes' verdicts apart.
        "videos": write_videos(pipeline, folder),
    }
    folder.write("videos.js", script("REPORT", about))
    for file in _PAGES.glob("*.[cj]s*"):
        folder.write(file.name, file.read_bytes())
    pages = Environment(
        loader=FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    for name in ("video.html", "index.html"):
        folder.write(name, pages.get_template(name).render(facts).encode())
    folder.finish()
    return out / "index.html"
