"""What the stages of scoring share: each video's reference, and work that is stored by model."""

from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.runner import Work
from autocaption_dagster.pipeline.stored import StoredRows
from autocaption_dagster.rows import BenchmarkPoint, ReferencePoint
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Head
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.search import MCTS_TREES, VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_REFERENCE = ("video_id", "path", "alias", "family", "group", "genre")


def in_test() -> pc.Expression:
    """Not a constant, since PyArrow imports pandas to make one."""
    return pc.field("split") == "test"


def rows_of_model(
    build: Build,
    fingerprints: dict[str, str],
    work: Work,
    failed: Callable[[Row], bool],
    instead: Callable[[str, str], list[Row]],
    watchers: Sequence[ModelSettings] = (),
    takes_turns: bool = False,
    has_worked: bool = False,
) -> list[Row]:
    """The rows of one model's work on each video, so that one more model redoes none.

    A retry redoes a video that has a `failed` row. `instead` gives the rows of a video whose work
    was quarantined, from its id and the reason. With `has_worked`, it has been done on others.
    """
    stored = StoredRows(build.store, build.partition, lambda row: build.retry and failed(row))
    outputs = build.outputs(
        fingerprints,
        work,
        stored=stored,
        watchers=watchers,
        has_worked=lambda: has_worked or stored.has_committed(fingerprints),
        takes_turns=takes_turns,
    )
    rows = []
    for video, fingerprint in fingerprints.items():
        output = outputs[video]
        of_video = instead(video, ", ".join(output.drops)) if output.quarantined else output.rows
        rows += [row | {"fingerprint": fingerprint} for row in of_video]
    return rows


def among(values: Iterable[str], column: str = "video_id") -> pc.Expression:
    return pc.field(column).isin(pa.array(list(values), pa.string()))


def videos_named(build: Build, ids: Iterable[str]) -> list[Reference]:
    """Their references, with no points."""
    return references_of(build.rows(RAW_VIDEOS, among(ids), _REFERENCE), [])


def references_of(files: Iterable[Row], points: Iterable[Row]) -> list[Reference]:
    """Each video's reference, from rows of `raw_videos` and of `benchmark`."""
    points_of = by_video(points)
    return [
        Reference(
            video,
            references(points_of[video]),
            tuple(file["path"] for file in copies),
            copies[0]["alias"],
            copies[0]["family"] or copies[0]["group"],
            copies[0]["genre"],
        )
        for video, copies in sorted(by_video(files).items())
    ]


def references(points: Iterable[Row]) -> list[ReferencePoint]:
    return ReferencePoint.of(BenchmarkPoint.from_rows(points))


def builders(head: Head) -> dict[str, str]:
    """The model in each role that made the benchmark behind a partition."""
    recipes = (head.recipes[table.name] for table in (MCTS_TREES, VERIFIED_KEY_POINTS))
    return {role: model for recipe in recipes for role, model in recipe.models.items()}
