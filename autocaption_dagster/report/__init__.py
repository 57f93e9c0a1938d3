"""A folder of pages that opens offline: the overview, and each video with its review."""

import shutil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.report.overview import overview
from autocaption_dagster.report.videos import script, write_videos

_PAGES = Path(__file__).with_name("pages")
_MARK = ".autocaption-report"


def write_report(pipeline: Pipeline, out: Path) -> Path:
    """Returns its index.html. Frames that an earlier report there made are kept."""
    if not pipeline.store.heads("raw_videos"):
        raise UserError("there is nothing to report yet; start with `autocaption run`")
    if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
        raise UserError(f"{out} holds other files than a report; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()

    about = {
        "id": digest(pipeline.store.folder.address("")),  # Keeps two homes' verdicts apart.
        "videos": write_videos(pipeline, out),
    }
    (out / "videos.js").write_text(script("REPORT", about))
    for file in _PAGES.glob("*.[cj]s*"):
        shutil.copyfile(file, out / file.name)
    pages = Environment(
        loader=FileSystemLoader(_PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    facts = overview(pipeline)
    for name in ("video.html", "index.html"):
        (out / name).write_text(pages.get_template(name).render(facts), encoding="utf-8")
    return out / "index.html"
