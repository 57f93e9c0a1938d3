"""The stages of reflection and training."""

from typing import TYPE_CHECKING

from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.checkpoint import checkpoint
from autocaption_dagster.pipeline.runner import by_video, entry_of
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Stage, Task
from autocaption_dagster.reflection.grounded import GroundedScorer
from autocaption_dagster.reflection.pairs import curriculum, pairs_of
from autocaption_dagster.reflection.rounds import Scorer
from autocaption_dagster.reflection.self_scorer import SelfScorer
from autocaption_dagster.reflection.trajectory import trajectories
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.training import (
    DPO_CHECKPOINT,
    PREFERENCE_PAIRS,
    REFLECTION_TRAJECTORIES,
)

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.build import Build


async def _reflection_trajectories(task: Task) -> Output:
    video, settings = task.video, task.settings
    dimensions = wanted = settings.reflection.dimensions
    scorer: Scorer = SelfScorer(video, task.roles, settings.seed)
    if settings.roles.scorer == "grounded":
        scorer = grounded = GroundedScorer(
            video, task.rows, task.roles, settings.reflection.grounded
        )
        dimensions = [dimension for dimension in wanted if grounded.points(dimension)]
    found = await trajectories(video, dimensions, task.roles, scorer, settings)
    rows = [
        {
            "video_id": video.id,
            "dimension": dimension,
            "step": step,
            "branch": round_.prompt.branch,
            "reasoning": round_.prompt.reasoning,
            "prompt": round_.prompt.text,
            "caption": round_.caption,
            "cut": round_.cut,
            "score": round_.assessment.score,
            "suggestion": round_.assessment.suggestion,
            "failed": round_.failed,
        }
        for dimension, rounds in found.items()
        for step, round_ in enumerate(rounds)
    ]
    return Output(rows, {f"no key points for {d}": 1 for d in wanted if d not in dimensions})


def _reflection_needs(settings: Settings) -> Needs:
    scorer = settings.roles.scorer
    roles, prompts = (
        ("captioner", "scorer", "refiner", "reflector"),
        ("dimensions", "scorer", "refiner"),
    )
    own = ("dimensions", "revisions", "brief", "sampling", scorer)
    keys = ("seed", *(f"reflection.{key}" for key in own))
    if scorer == "self":  # It reads no key point, so the threshold cannot change its result.
        return Needs(roles, prompts, keys, rows=False)
    return Needs((*roles, "judge", *VERIFYING, "embedder"), (*prompts, "verifier"), keys)


def _preference_pairs(build: "Build") -> Manifest:
    entries, pairs = {}, []
    for batch in build.manifests(REFLECTION_TRAJECTORIES):
        # The score that ended these trajectories, which today's settings may not have.
        made = batch.recipes[batch.partition.table]
        stop_score = made.settings[f"reflection.{made.models['scorer']}.stop_score"]
        rounds = by_video(build.store.rows(batch))
        for video, entry in batch.videos.items():
            output = pairs_of(rounds[video], stop_score)
            entries[video] = entry_of(digest(build.recipe.id, entry.content), entry, output)
            pairs += output.rows
    return build.commit(curriculum(pairs), videos=entries)


def _dpo_checkpoint(build: "Build") -> Manifest:
    pipeline, pairs = build.pipeline, build.rows(PREFERENCE_PAIRS)
    output = checkpoint(
        pairs, pipeline.video_finder(), build.recipe, build.store, pipeline.roles, pipeline.settings
    )
    return build.commit(output.rows, drops=output.drops)


STAGES = (
    Stage(
        REFLECTION_TRAJECTORIES,
        BENCHMARK,
        1,
        "reflect_batch",
        _reflection_trajectories,
        needs=_reflection_needs,
        train_only=True,
    ),
    Stage(
        PREFERENCE_PAIRS, REFLECTION_TRAJECTORIES, 1, "train_threshold", gather=_preference_pairs
    ),
    Stage(
        DPO_CHECKPOINT,
        PREFERENCE_PAIRS,
        1,
        "train_threshold",
        gather=_dpo_checkpoint,
        needs=lambda _: Needs(("trainee",), settings=("seed", "training")),
        enabled=lambda settings: settings.build.dpo,
    ),
)
