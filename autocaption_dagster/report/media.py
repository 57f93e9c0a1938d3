"""What a video's page shows of the video itself: four frames, and a file to play."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from PIL import Image

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.report.folder import ReportFolder
from autocaption_dagster.rows import Row
from autocaption_dagster.video import strip
from autocaption_dagster.video.video import Video

Holding = Literal["link", "copy", "none"]  # What the folder holds of each video's file.
_COPY = "`autocaption report --videos copy` puts a playable copy in the report."
MOVED = (
    "The video's file has moved or changed since the last run. "
    "`autocaption run` finds it, and `autocaption report` then shows it."
)


def frames_of(video: Video, kept: Path, out: ReportFolder) -> Row:
    if not out.keep(name := f"frames/{video.id}.jpg"):
        if not _is_picture(kept):  # Another machine took the video in, or the cache was harmed.
            try:
                strip.write_strip(video.frames(strip.FRAMES), kept)
            except UserError, BadVideo:  # It has changed since the last run.
                return {}
        out.write(name, kept.read_bytes())
    return {"frames": name}


def player_of(video: Video, holding: Holding, out: ReportFolder) -> Row:
    """The file to play and where in it the video starts, or else why there is none."""
    if holding == "none":
        return {"no_player": f"This report was written without the videos. {_COPY}"}
    if holding == "copy":
        return _copy(video, out)
    if video.prefix:
        return {"no_player": f"The video is on S3. {_COPY}"}
    if not video.path.is_file():
        return {"no_player": MOVED}
    # The clips of a file share one link, or copying the folder would copy the file for each.
    stem = video.file_id or video.id
    out.link(name := f"videos/{stem}{video.path.suffix.lower()}", video.path)
    return {"player": name, "offset_s": video.start_s or 0}


def _copy(video: Video, out: ReportFolder) -> Row:
    name = f"videos/{video.id}.mp4"
    if (out.path / name).is_symlink() or not out.keep(name):
        try:
            with out.writing(name) as draft:
                video.write_mp4(draft)
        except UserError:
            return {"no_player": MOVED}
        except BadVideo as fault:
            return {"no_player": f"The video could not be copied: {fault}."}
    return {"player": name, "offset_s": 0}


def _is_picture(file: Path) -> bool:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        image.draft("L", (1, 1))  # All of the file is still read.
        image.load()
        return True
    return False
