"""The stages of reflection and training."""

from collections import Counter
from dataclasses import replace

from autocaption_dagster.benchmark.review import read_reviews, rejected_texts
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.checkpoint import checkpoint, start_from
from autocaption_dagster.pipeline.stages.pairs import preference_pairs
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Stage, Task
from autocaption_dagster.protocols import Scorer, failure
from autocaption_dagster.reflection.audit import audit
from autocaption_dagster.reflection.dimensions import DETAILED_PROMPT
from autocaption_dagster.reflection.grounded import GroundedScorer
from autocaption_dagster.reflection.mending import add_mended
from autocaption_dagster.reflection.self_scorer import SelfScorer
from autocaption_dagster.reflection.trajectory import mends, trajectories
from autocaption_dagster.rows import (
    BenchmarkPoint,
    Kept,
    PreferencePair,
    SftCaption,
    TrajectoryRound,
)
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.training import (
    DPO_CHECKPOINT,
    PREFERENCE_PAIRS,
    REFLECTION_TRAJECTORIES,
    SFT_CAPTIONS,
    SFT_CHECKPOINT,
)
from autocaption_dagster.training.curriculum import dpo_examples, rehearsals, sft_examples
from autocaption_dagster.training.thought_process import thought_process


async def _reflection_trajectories(task: Task) -> Output:
    video, settings = task.video, task.settings
    dimensions = wanted = settings.reflection.dimensions
    scorer: Scorer = SelfScorer(video, task.roles, settings)
    if settings.roles.scorer == "grounded":
        points = BenchmarkPoint.from_rows(task.rows)
        scorer = grounded = GroundedScorer(video, points, task.roles, settings, task.external or ())
        dimensions = [dimension for dimension in wanted if grounded.points(dimension)]
    found = await trajectories(video, dimensions, task.roles, scorer, settings)
    if mends(settings):
        await add_mended(found, grounded)
    rows = [
        TrajectoryRound(
            video_id=video.id,
            dimension=dimension,
            step=step,
            branch=round_.prompt.branch,
            reasoning=round_.prompt.reasoning,
            prompt=round_.prompt.text,
            caption=round_.caption,
            cut=round_.cut,
            score=round_.assessment.score,
            suggestion=round_.assessment.suggestion,
            failed=round_.failed,
            written_up=round_.prompt.write_up,
        )
        for dimension, rounds in found.items()
        for step, round_ in enumerate(rounds)
    ]
    drops = Counter(failure(rounds[-1].failed) for rounds in found.values() if rounds[-1].failed)
    drops.update(f"no key points for {d}" for d in wanted if d not in dimensions)
    return Output.of(Kept(rows, drops))


def _rejected(home: Home, settings: Settings, store: Store) -> dict[str, list[str]]:
    grounded = settings.roles.scorer == "grounded"
    return rejected_texts(read_reviews(store).values()) if grounded else {}


def _reflection_needs(settings: Settings) -> Needs:
    scorer = settings.roles.scorer
    roles: tuple[str, ...] = ("captioner", "scorer", "refiner", "reflector")
    prompts = ("dimensions", "scorer", "refiner")
    names = ("dimensions", "revisions", "brief", "sampling", scorer)
    custom = (f"dimensions.{name}" for name in settings.reflection.dimensions)
    keys = ("seed", *start_from(settings), *custom, *(f"reflection.{key}" for key in names))
    if scorer == "self":  # It reads no key point, so the threshold cannot change its result.
        return Needs(roles, prompts, keys, rows=False)
    roles = (*roles, "judge", *VERIFYING, "embedder")
    return Needs(roles, (*prompts, "verifier", "writer"), (*keys, "reflection.write_up"))


def _dpo_checkpoint(build: Build) -> Manifest:
    settings, pairs = build.settings, PreferencePair.from_rows(build.rows(PREFERENCE_PAIRS))
    if not pairs:
        return build.commit([], drops={"there are no preference pairs to train on": 1})
    examples = dpo_examples(pairs, settings.training.order, settings.seed)
    examples += rehearsals(pairs, settings.training)
    row = checkpoint(build, PREFERENCE_PAIRS, examples, settings.training, audit(pairs))
    return build.commit([row])


async def _sft_captions(task: Task) -> Output:
    points = BenchmarkPoint.from_rows(task.rows)
    return Output.of(await thought_process(task.video, points, task.roles, task.settings))


def _sft_checkpoint(build: Build) -> Manifest:
    settings, captions = build.settings, SftCaption.from_rows(build.rows(SFT_CAPTIONS))
    if not captions:
        return build.commit([], drops={"there are no captions to train on": 1})
    supervised = settings.training.model_copy(update={"objective": "sft", "start_from": None})
    row = checkpoint(build, SFT_CAPTIONS, sft_examples(captions, settings.seed), supervised, {})
    return build.commit([row | {"captions": len(captions)}])


def _dpo_needs(settings: Settings) -> Needs:
    needs = _training_needs()
    return replace(needs, settings=(*needs.settings, *start_from(settings)))


def _training_needs(*ignored: str) -> Needs:
    """How the work is spread and watched changes no weight."""
    left_out = {"gradient_checkpointing", "processes", "report_to", "start_from", *ignored}
    keys = [f"training.{key}" for key in TrainingSettings.model_fields if key not in left_out]
    return Needs(("trainee",), settings=("seed", *keys))


STAGES = (
    Stage(
        REFLECTION_TRAJECTORIES,
        BENCHMARK,
        6,
        "reflect_batch",
        _reflection_trajectories,
        needs=_reflection_needs,
        external=_rejected,
        train_only=True,
    ),
    Stage(
        PREFERENCE_PAIRS,
        REFLECTION_TRAJECTORIES,
        5,
        "train_threshold",
        gather=preference_pairs,
        needs=lambda _: Needs(settings=("reflection.least_gap",)),
    ),
    Stage(
        DPO_CHECKPOINT,
        PREFERENCE_PAIRS,
        2,
        "train_threshold",
        gather=_dpo_checkpoint,
        needs=_dpo_needs,
        enabled=lambda settings: settings.build.dpo,
    ),
    Stage(
        SFT_CAPTIONS,
        BENCHMARK,
        2,
        "sft_batch",
        _sft_captions,
        needs=lambda _: Needs(
            ("refiner",),
            ("dimensions", "writer"),
            ("seed", "reflection.brief", "reflection.sampling.max_tokens", DETAILED_PROMPT),
        ),
        train_only=True,
        enabled=lambda settings: settings.build.sft,
    ),
    Stage(
        SFT_CHECKPOINT,
        SFT_CAPTIONS,
        1,
        "sft_threshold",
        gather=_sft_checkpoint,
        needs=lambda _: _training_needs("objective", "order", "beta", "likelihood_weight"),
        enabled=lambda settings: settings.build.sft,
    ),
)
