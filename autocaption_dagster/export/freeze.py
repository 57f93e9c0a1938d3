"""A frozen benchmark: MCTS-VCB's files, the same points as Parquet, and a dataset card."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq
from jinja2 import Environment, StrictUndefined

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.references import CATEGORY_NAMES, KEY_POINTS_FILE
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.export.formats import write_lines
from autocaption_dagster.hashing import digest_rows
from autocaption_dagster.store.tables import Row

_CARD = Path(__file__).with_name("card.md")
_SCHEMA = pa.schema(
    {"index": pa.int64(), "threshold": pa.float64()}
    | dict.fromkeys(["video_id", "video_path", "group", "genre", "key_point_id"], pa.string())
    | dict.fromkeys(["text", "category", "origin", "review"], pa.string())
)


def freeze(folder: Path, benchmarks: Mapping[float, Sequence[Reference]], facts: Row) -> None:
    """`facts` fills the card: its `name`, `models`, `settings`, `audits` and `reviews`."""
    points = _lowest_thresholds(benchmarks)
    # The hash is of the points alone, so checking one does not change it.
    digest = digest_rows(point | {"origin": None} for point in points)
    for point in points:
        review = facts["reviews"].get(point["key_point_id"])
        point["review"] = review and (review.change or "accepted")
    by_video = defaultdict(list)
    for point in points:
        by_video[point["index"]].append(point)

    videos, lists = [], []
    for index, of_video in by_video.items():
        path = of_video[0]["video_path"]
        video = {"index": index, "video_name": PurePosixPath(path).name, "video_path": path}
        videos.append(video)
        listed = [
            {
                "text": p["text"],
                "category": CATEGORY_NAMES.get(p["category"], p["category"]),
                "threshold": _code(p["threshold"]),
            }
            for p in of_video
        ]
        ours = {key: of_video[0][key] for key in ("video_id", "group", "genre")}
        lists.append(video | ours | {"passed_kp_list": listed})
    write_lines(folder / "videos.jsonl", videos)
    write_lines(folder / KEY_POINTS_FILE, lists)
    # MCTS-VCB's scorer reads these columns by position, and takes every line of the file.
    for threshold in benchmarks:
        lines = (
            {
                "index": video["index"],
                "category": p["category"],
                "key_point": p["text"],
                "threshold": p["threshold"],
            }
            for video in lists
            for p in video["passed_kp_list"]
            if p["threshold"] <= _code(threshold)
        )
        write_lines(folder / f"references-{_code(threshold)}.jsonl", lines)
    pq.write_table(pa.Table.from_pylist(points, _SCHEMA), folder / "test.parquet")

    sizes = {t: Counter(p["category"] for p in points if p["threshold"] <= t) for t in benchmarks}
    card = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True).from_string(
        _CARD.read_text(encoding="utf-8")
    )
    sources = {t: Counter(p["review"] for p in points if p["threshold"] <= t) for t in benchmarks}
    figures = {"videos": len(videos), "sizes": sizes, "sources": sources, "digest": digest}
    categories = dict.fromkeys([*CATEGORY_NAMES, *sorted({p["category"] for p in points})])
    text = card.render(facts | figures, categories=categories)
    (folder / "README.md").write_text(f"{text}\n", encoding="utf-8")


def _lowest_thresholds(benchmarks: Mapping[float, Sequence[Reference]]) -> list[Row]:
    """Each point once, with the lowest threshold that keeps it."""
    indexes = _indexes(
        {v.id: v.alias for videos in benchmarks.values() for v in videos if v.points}
    )
    points = {
        point.key_point_id: {"index": indexes[video.id], "threshold": threshold}
        | {
            "video_id": video.id,
            "video_path": video.paths[0],
            "group": video.group,
            "genre": video.genre,
        }
        | {"key_point_id": point.key_point_id, "text": point.text, "category": point.category}
        | {"origin": point.origin or "search"}
        for threshold in sorted(benchmarks, reverse=True)
        for video in benchmarks[threshold]
        for point in video.points
    }
    return sorted(points.values(), key=lambda point: (point["index"], point["key_point_id"]))


def _indexes(aliases: Mapping[str, str | None]) -> dict[str, int]:
    """MCTS-VCB's scorer needs whole numbers. The list file's own serve, if they are such."""
    numbers = {
        v: int(str(alias)) for v, alias in aliases.items() if re.fullmatch(r"\d{1,18}", alias or "")
    }
    if len(set(numbers.values())) == len(aliases):
        return numbers
    return {video: index for index, video in enumerate(sorted(aliases), 1)}


def _code(threshold: float) -> str:
    if round(threshold, 2) != threshold:
        raise UserError(f"MCTS-VCB's files hold a threshold to two decimals, and not {threshold}")
    return f"{round(100 * threshold):03d}"
