"""The stages that take files in."""

from autocaption_dagster.errors import UserError
from autocaption_dagster.footage.filters import junk
from autocaption_dagster.pipeline.stages.stage import Needs, Stage, Task
from autocaption_dagster.store.manifest import FILTERED
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.videos import CLIP, FAMILY, MEASURED, RAW_VIDEOS, VIDEO_INDEX

_KEPT = ("video_id", "path", "split", "genre", "group", "alias", *FAMILY, *CLIP)
_NEEDS = Needs(settings=("limits.seconds", "filters", "near_copies"))


async def _raw_videos(task: Task) -> Output:
    """A row for each file that holds the video. The index has decoded it."""
    video, files = task.rows[0], [{key: file[key] for key in _KEPT} for file in task.rows]
    if not video["family"]:
        raise UserError("video_index is from an earlier release; materialize it first")
    if fault := video["fault"] or video["refusal"]:
        refusal = {"status": "quarantined", "reason": fault}
        return Output([file | refusal for file in files], {fault: len(files)}, True)
    if not video["file_id"] and video["duration_s"] > task.settings.limits.seconds:
        raise UserError("video_index was made with another limits.seconds; materialize it first")
    first, *copies = files = [file | {key: video[key] for key in MEASURED} for file in files]
    worse = video["better_copy"] and ("near-copy", f"{video['better_copy']} is a better one")
    if stopped := junk(video, task.settings.filters) or worse:
        name, why = stopped
        filtered = {"status": "filtered", "reason": f"{name}: {why}"}
        return Output([file | filtered for file in files], {FILTERED + name: len(files)})
    duplicate = {"status": "duplicate", "reason": f"same bytes as {first['path']}"}
    rows = [first | {"status": "ok"}, *(copy | duplicate for copy in copies)]
    return Output(rows, {"duplicate": len(copies)})


STAGES = (
    Stage(VIDEO_INDEX, None, 3, "index_videos", needs=lambda _: _NEEDS),
    Stage(RAW_VIDEOS, VIDEO_INDEX, 3, "search_batch", _raw_videos, needs=lambda _: _NEEDS),
)
