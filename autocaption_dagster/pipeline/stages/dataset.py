"""The stage that captions every usable video."""

from collections import Counter

from autocaption_dagster.pipeline.captioner import checkpoint_at
from autocaption_dagster.pipeline.stages.stage import Needs, Stage, Task
from autocaption_dagster.protocols import failure
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.reflection.trajectory import caption
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.dataset import DATASET_CAPTIONS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS


async def _dataset_captions(task: Task) -> Output:
    assert task.captioner
    settings = task.settings
    asked = {d: first_prompt(d, task.roles.prompts, settings) for d in settings.dataset.dimensions}
    replies = await caption(task.video, asked, 0, task.captioner.model, settings)
    rows = [
        {
            "video_id": task.video.id,
            "dimension": dimension,
            "caption": reply.text if reply else None,
            "cut": reply.cut if reply else None,
            "model": task.captioner.label,
            "prompt": asked[dimension].text,
        }
        for dimension, reply in replies.items()
    ]
    return Output(rows, Counter(failure("captioner") for reply in replies.values() if not reply))


def _needs(settings: Settings) -> Needs:
    own = (f"dimensions.{name}.prompt" for name in settings.dataset.dimensions)
    keys = ("seed", "dataset", "reflection.brief", "reflection.sampling", *own)
    prompts = ("dimensions", "writer") if settings.dataset.sft else ("dimensions",)
    return Needs(("captioner",), prompts, keys, rows=False)


STAGES = (
    Stage(
        DATASET_CAPTIONS,
        RAW_VIDEOS,
        1,
        "caption_batch",
        _dataset_captions,
        needs=_needs,
        enabled=lambda settings: settings.build.dataset,
        captions=True,
        checkpoint=lambda s: checkpoint_at(s.dataset.checkpoint, sft=s.dataset.sft),
    ),
)
