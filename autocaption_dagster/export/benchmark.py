"""`export` of a home's benchmark."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from autocaption_dagster.benchmark.review import read_reviews
from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.export.freeze import freeze
from autocaption_dagster.export.media import copy_into
from autocaption_dagster.files import new_folder
from autocaption_dagster.pipeline.benchmarks import benchmark_heads, current_benchmark, why_stale
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.scoring import builders
from autocaption_dagster.progress import progress
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.evaluation import BENCHMARK_AUDIT
from autocaption_dagster.store.tables.search import MCTS_TREES, VERIFIED_KEY_POINTS
from autocaption_dagster.video.video import Video


def export(pipeline: Pipeline, out: Path, threshold: float | None, name: str | None) -> None:
    """Freezes the `test` videos' benchmark, at one threshold or at all."""
    out = out.resolve()
    name = name or out.name
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name):
        raise UserError(f"{name!r} cannot name a benchmark: use letters, digits, spaces and .+-_")
    thresholds = pipeline.settings.thresholds if threshold is None else [threshold]
    heads = [head for each in thresholds for head in benchmark_heads(pipeline, each)]
    for each in thresholds:
        if why := why_stale(pipeline, each):
            raise UserError(
                f"the benchmark is stale ({why}); `autocaption run` brings it up to date"
            )
    benchmarks = {t: current_benchmark(pipeline, t, "test")[0] for t in thresholds}
    recipes = [heads[0].recipes[table.name] for table in (MCTS_TREES, VERIFIED_KEY_POINTS)]
    facts = {
        "name": name,
        "models": builders(heads[0]),
        "settings": {key: value for recipe in recipes for key, value in recipe.settings.items()},
        "audits": {each: _audit(pipeline, each) for each in thresholds},
        "reviews": read_reviews(pipeline.store),
    }
    with new_folder(out) as draft:
        benchmarks = _handed_over(benchmarks, pipeline.video_finder(), draft)
        freeze(draft, benchmarks, facts | {"with_videos": (draft / "videos").exists()})


def _audit(pipeline: Pipeline, threshold: float) -> list[Row]:
    status, partition = pipeline.status(), Partition(BENCHMARK_AUDIT.name, threshold=threshold)
    head = status.head(partition)
    return pipeline.store.rows(head) if head and not status.pending(partition) else []


def _handed_over(
    benchmarks: dict[float, list[Reference]], find: Callable[[str], Video], draft: Path
) -> dict[float, list[Reference]]:
    """No path of the source can name a clip, so a benchmark that has one takes its videos along."""
    scored = {t: [video for video in videos if video.points] for t, videos in benchmarks.items()}
    videos = list(map(find, sorted({video.id for each in scored.values() for video in each})))
    if not any(video.span for video in videos):
        return {threshold: _portable(each) for threshold, each in benchmarks.items()}
    paths = {}
    with progress("Exporting", len(videos)) as advance:
        for video in videos:
            paths[video.id] = (copy_into(draft, video).as_posix(),)
            advance()
    return {t: [replace(v, paths=paths[v.id]) for v in each] for t, each in scored.items()}


def _portable(videos: list[Reference]) -> list[Reference]:
    """Paths start below the folder that the videos share, which is nobody else's business."""
    paths = [PurePosixPath("/", video.paths[0]) for video in videos]
    shared = posixpath.commonpath([path.parent for path in paths])
    pairs = zip(videos, paths, strict=True)
    return [replace(video, paths=(str(path.relative_to(shared)),)) for video, path in pairs]
