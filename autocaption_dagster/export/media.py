"""Videos as files of an export. A clip is a span of its source, so it has to be written out."""

import shutil
from pathlib import Path

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.video.video import Video


def copy_into(folder: Path, video: Video) -> Path:
    """Returns where the copy is within `folder`. A whole file keeps its bytes."""
    (folder / "videos").mkdir(exist_ok=True)
    copy = Path("videos", video.id + (".mp4" if video.span else video.path.suffix))
    if not video.span:
        with video.on_disk() as file:
            shutil.copyfile(file, folder / copy)
        return copy
    try:
        video.write_mp4(folder / copy)
    except BadVideo as fault:
        raise UserError(
            f"the clip {video.id} of {video.address} cannot be written: {fault}"
        ) from None
    return copy
