"""Draws a home's key points for people to check."""

from collections.abc import Iterator
from heapq import nsmallest
from math import inf
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.benchmark.key_points import BY_VERIFIERS
from autocaption_dagster.benchmark.review import Reviews, read_reviews
from autocaption_dagster.benchmark.sampling import Drawn, at_random, doubt
from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.leaks import leaked
from autocaption_dagster.pipeline.benchmarks import benchmark_heads, warn_if_stale
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rows import Row
from autocaption_dagster.settings.search import BenchmarkSettings
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables.reviews import REVIEW_DRAWS
from autocaption_dagster.store.tables.search import VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_COLUMNS = ["key_point_id", "video_id", "text", "category", "level"]


class Question(NamedTuple):
    """A line of the file that people fill in."""

    key_point_id: str
    verdict: None
    text: str
    category: str | None
    video: str
    clip: str | None  # Which part of the file to watch.


def draw(
    pipeline: Pipeline, count: int, threshold: float, split: str, *, doubtful: bool
) -> list[Question]:
    """Unchecked points, and a record of how they were chosen, which the audit reads."""
    store, checked = pipeline.store, read_reviews(pipeline.store)
    benchmark_heads(pipeline, threshold)
    warn_if_stale(pipeline, threshold)
    files = _files(store, split)
    in_split = pc.field("video_id").isin(pa.array(files, pa.string()))
    kept = pc.field("level") < threshold
    if doubtful:
        # One that the verifiers refused comes in if it is accepted, and a near-duplicate does not.
        refused = pc.match_substring_regex(pc.field("reason"), BY_VERIFIERS)
        doubted = _candidates(store, in_split & (kept | refused), "reason", "verdicts", "mentions")
        points = _most_doubtful(doubted, checked, count, pipeline.settings.benchmark)
    else:
        tables = list(_candidates(store, in_split & kept))
        points = _random(tables, checked, count, pipeline.settings.seed)

    name, ids = uuid4().hex, {point["key_point_id"]: point["video_id"] for point in points}
    rows = [
        vars(Drawn(name, point, video, threshold, not doubtful, asked=point not in checked))
        for point, video in ids.items()
    ]
    if rows:
        store.logs.append(REVIEW_DRAWS, rows)
    asked = [point for point in points if point["key_point_id"] not in checked]
    if not asked:
        which = "doubtful point" if doubtful else "point"
        where = "" if split == "all" else f" of a {split} video"
        raise UserError(f"there is no unchecked {which}{where} at {threshold}")
    if not doubtful:
        asked.sort(key=lambda point: point["video_id"])  # So each video is watched once.
    return [_question(point, files[point["video_id"]]) for point in asked]


def _files(store: Store, split: str) -> dict[str, Row]:
    files = [file for head in store.heads(RAW_VIDEOS.name) for file in store.rows(head)]
    unscored = leaked(files)
    return {
        file["video_id"]: file
        for file in reversed(files)
        if split in ("all", file["split"]) and file["video_id"] not in unscored
    }


def _candidates(store: Store, wanted: pc.Expression, *more: str) -> Iterator[pa.Table]:
    for head in store.heads(VERIFIED_KEY_POINTS.name):
        yield store.read(head, [*_COLUMNS, *more]).filter(wanted)


def _random(tables: list[pa.Table], checked: Reviews, count: int, seed: int) -> list[Row]:
    ids = (point for table in tables for point in table["key_point_id"].to_pylist())
    sample = at_random(ids, checked, count, seed)
    chosen = pc.field("key_point_id").isin(pa.array(sample, pa.string()))
    rows = {row["key_point_id"]: row for t in tables for row in t.filter(chosen).to_pylist()}
    return [rows[point] for point in sample]


def _most_doubtful(
    tables: Iterator[pa.Table], checked: Reviews, count: int, settings: BenchmarkSettings
) -> list[Row]:
    rows = (
        row | {"doubt": doubt(row, settings)}
        for table in tables
        for row in table.to_pylist()
        if row["key_point_id"] not in checked
    )
    doubted = (row for row in rows if row["doubt"] < inf)
    return nsmallest(count, doubted, key=lambda row: (row["doubt"], row["key_point_id"]))


def _question(point: Row, file: Row) -> Question:
    start, end = file["start_s"], file["end_s"]
    return Question(
        point["key_point_id"],
        None,
        point["text"],
        point["category"],
        file["path"],
        None if start is None else f"{start:.1f} to {end:.1f} s",
    )
