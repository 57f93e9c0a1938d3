"""The stages that take files in."""

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.pipeline.stages.stage import Needs, Stage, Task
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.videos import RAW_VIDEOS, VIDEO_INDEX
from autocaption_dagster.video import strip

_KEPT = ("video_id", "path", "split", "genre", "group", "alias")


async def _raw_videos(task: Task) -> Output:
    """A row for each file that holds the video."""
    first, *copies = files = [{key: file[key] for key in _KEPT} for file in task.rows]
    try:
        if fault := task.rows[0]["fault"]:
            raise BadVideo(fault)
        frames = task.video.frames(strip.FRAMES, longest_s=task.settings.limits.seconds)
    except BadVideo as error:
        refusal = {"status": "quarantined", "reason": str(error)}
        return Output([file | refusal for file in files], {str(error): len(files)}, True)
    strip.write_strip(frames, task.home.strip(task.video.id))  # So a report need not decode again.
    width, height = frames.images[0].size
    facts = {
        "duration_s": frames.duration_s,
        "width": width,
        "height": height,
        "corrections": ",".join(frames.corrections) or None,
    }
    duplicate = {"status": "duplicate", "reason": f"same bytes as {first['path']}"}
    rows = [first | facts | {"status": "ok"}, *(copy | facts | duplicate for copy in copies)]
    return Output(rows, {"duplicate": len(copies)})


STAGES = (
    Stage(VIDEO_INDEX, None, 1, "index_videos"),
    Stage(
        RAW_VIDEOS,
        VIDEO_INDEX,
        2,
        "search_batch",
        _raw_videos,
        needs=lambda _: Needs(settings=("limits.seconds",)),
    ),
)
