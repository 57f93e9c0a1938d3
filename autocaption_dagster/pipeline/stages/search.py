"""The stages of the search, and the benchmark."""

from collections import Counter
from contextlib import suppress

from autocaption_dagster.benchmark import key_points
from autocaption_dagster.benchmark.review import (
    Review,
    keep_reviewed,
    read_reviews,
    reviews_by_video,
)
from autocaption_dagster.checksum import Damaged
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Stage, Task
from autocaption_dagster.protocols import failure
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import Candidate, Kept, Row, TreeNode
from autocaption_dagster.search.domain import add_domain
from autocaption_dagster.search.evidence import add_evidence, measure_for_search
from autocaption_dagster.search.mcts import search
from autocaption_dagster.search.naming import add_name
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import INDEX
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.search import BENCHMARK, MCTS_TREES, VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.video.video import Video


async def _mcts_trees(task: Task) -> Output:
    given = task.video, task.roles, task.settings.search, task.settings.seed
    tree = await search(*given)
    await add_domain(tree, task.video, task.roles, task.settings, task.external)
    await add_name(tree, task.video, task.roles, task.settings.search)
    await add_evidence(tree, *given)
    failed = [node.failed for node in tree.nodes if node.failed]
    for point in (p for node in tree.nodes for p in node.key_points if p.passed is None):
        failed.append("verifiers" if point.questions else "questioner")
    return Output.of(Kept(tree.rows(task.video.id), Counter(map(failure, failed))))


async def _measure(video: Video, roles: Roles, settings: Settings) -> None:
    await measure_for_search(video, roles, settings.search)


async def _verified_key_points(task: Task) -> Output:
    nodes = TreeNode.from_rows(task.rows)
    return Output.of(await key_points.collect(nodes, task.roles, task.settings.benchmark))


async def _benchmark(task: Task) -> Output:
    assert task.threshold is not None
    candidates = Candidate.from_rows(task.rows)
    reviews = [Review(**row) for row in task.external or ()]
    return Output.of(keep_reviewed(task.threshold, candidates, task.split, reviews, task.roles))


def _seeds(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    """The caption that a list file gives each video."""
    rows = []
    # No search starts without the index, and a query of another table must not need it.
    with suppress(Damaged):
        if index := store.head(INDEX):
            rows = store.read(index, ["video_id", "caption"]).drop_null().to_pylist()
    return {row["video_id"]: row["caption"] for row in reversed(rows)}


def _reviews(home: Home, settings: Settings, store: Store) -> dict[str, list[Row]]:
    return reviews_by_video(read_reviews(store))


def _search_needs(settings: Settings) -> Needs:
    if not settings.search.iterations:
        return Needs(settings=("search.iterations",), rows=False)
    roles = ("overall_describers", "describer", "planner", *VERIFYING, "embedder")
    prompts = ("actions", "verifier", *(["tracks"] if settings.measure else []))
    prompts += ("categories",) if settings.categories else ()
    return Needs(roles, prompts, ("seed", "search", "categories"), rows=False)


STAGES = (
    Stage(
        MCTS_TREES,
        RAW_VIDEOS,
        3,
        "search_batch",
        _mcts_trees,
        prepare=_measure,
        needs=_search_needs,
        external=_seeds,
    ),
    Stage(
        VERIFIED_KEY_POINTS,
        MCTS_TREES,
        3,
        "search_batch",
        _verified_key_points,
        needs=lambda _: Needs(
            ("categoriser", "embedder"), settings=("seed", "measure", "benchmark")
        ),
    ),
    Stage(
        BENCHMARK,
        VERIFIED_KEY_POINTS,
        3,
        "reflect_batch",
        _benchmark,
        needs=lambda _: Needs(settings=("threshold",)),
        external=_reviews,
    ),
)
