"""A home's benchmark as references, and the score of a file of captions against them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from autocaption_dagster.benchmark.review import read_reviews, rejected_texts
from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.evaluate import evaluate
from autocaption_dagster.evaluation.leaks import leaked
from autocaption_dagster.evaluation.references import Metric, match, read_captions, read_references
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.models.remote.endpoint import check_spending
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.scoring import references_of
from autocaption_dagster.pipeline.stages.ranking import JUDGING
from autocaption_dagster.progress import log
from autocaption_dagster.store.manifest import Head, Partition
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.videos import RAW_VIDEOS


def current_benchmark(
    pipeline: Pipeline, threshold: float, split: str
) -> tuple[list[Reference], list[Reference]]:
    """The videos in the split that may be scored, and the others."""

    def rows(heads: Iterable[Head]) -> list[Row]:
        return [row for head in heads for row in pipeline.store.rows(head)]

    heads, files = benchmark_heads(pipeline, threshold), rows(pipeline.store.heads(RAW_VIDEOS.name))
    warn_if_stale(pipeline, threshold)
    chosen = {file["video_id"] for file in files if split in ("all", file["split"])} - leaked(files)
    videos = references_of(files, rows(heads))
    rejected = rejected_texts(read_reviews(pipeline.store).values())
    inside = [replace(v, rejected=rejected.get(v.id, ())) for v in videos if v.id in chosen]
    if not any(video.points for video in inside):
        which = "video" if split == "all" else f"{split} video"
        raise UserError(f"no {which} has key points at {threshold}; see `test_share` and `drops`")
    return inside, [video for video in videos if video.id not in chosen]


def score_file(
    pipeline: Pipeline,
    captions: Path,
    references: Path | None = None,
    threshold: float | None = None,
    split: str = "test",
) -> Row:
    """Scores the captions against `references`, or else against the home's benchmark."""
    settings, roles, lines = pipeline.settings, pipeline.roles, read_captions(captions)
    threshold = settings.thresholds[0] if threshold is None else threshold
    metric: Metric = settings.evaluation.metric
    if references is None:
        videos, others = current_benchmark(pipeline, threshold, split)
    else:
        (metric, videos), others = read_references(references, threshold, texts_of=()), []
        if not any(video.points for video in videos):
            raise UserError(f"{references} has no references at threshold {threshold}")
    texts, unknown = match(lines, [*videos, *others])
    elsewhere = [video.id for video in others if video.id in texts]
    if not any(video.id in texts for video in videos if video.points):
        example = next(video for video in videos if video.points)
        hint = "; try --split all" if elsewhere else f", such as {example.id}"
        raise UserError(f"{captions} names no video that has references{hint}")
    if references is not None:  # Only a video with a caption is judged on its points' words.
        _, videos = read_references(references, threshold, texts_of=texts)
    judging: tuple[str, ...]
    judging, at_once = JUDGING, settings.videos_in_flight
    find = pipeline.video_finder() if references is None else None
    if metric == "grounded":
        judging = (*JUDGING, "questioner", "verifiers")
        if any(model.in_process for model in settings.cast("verifiers")):
            at_once = 1  # Such a model keeps one video's prefix at a time.
    for model in (model for role in judging for model in settings.cast(role)):
        check_spending(model, settings.budget)
    result = roles.run(evaluate(texts, videos, metric, roles, at_once, find))
    return result | {
        "unknown": unknown,
        "other_split": elsewhere,
        "threshold": threshold if metric in ("grounded", "MCTS-VCB") else None,
        "models": roles.describe(judging, pin=False)[0],
    }


def benchmark_heads(pipeline: Pipeline, threshold: float) -> list[Head]:
    built = pipeline.store.heads(BENCHMARK.name)
    if heads := [head for head in built if head.partition.threshold == threshold]:
        return heads
    known = ", ".join(sorted({str(head.partition.threshold) for head in built}))
    remedy = f"it has {known}" if known else "`autocaption run --until benchmark` builds one"
    raise UserError(f"this home has no benchmark at threshold {threshold}; {remedy}")


def warn_if_stale(pipeline: Pipeline, threshold: float) -> None:
    if why := why_stale(pipeline, threshold):
        log.warning("The benchmark is stale (%s); `autocaption run` brings it up to date.", why)


def why_stale(pipeline: Pipeline, threshold: float) -> str | None:
    status = pipeline.status()
    partitions = [Partition(BENCHMARK.name, batch, threshold) for batch in status.batches()]
    return next((f"{each}: {why}" for each in partitions for why in status.pending(each)), None)
