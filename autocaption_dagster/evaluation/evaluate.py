"""Scoring one file of captions against references, by the metric that goes with them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.evaluation.autodq import autodq, judge_events
from autocaption_dagster.evaluation.grounded import judge_on_video
from autocaption_dagster.evaluation.judging import judge_caption, no_judgement
from autocaption_dagster.evaluation.references import Metric
from autocaption_dagster.evaluation.scores import COUNTED, OVERALL, Reference, Tally, slices
from autocaption_dagster.evaluation.vdcscore import judge_answers, vdcscore
from autocaption_dagster.models.cache import OWNER
from autocaption_dagster.models.parallel import in_parallel
from autocaption_dagster.progress import progress
from autocaption_dagster.roles import Roles
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.video import Video


async def _judge_points(caption: str | None, reference: Reference, roles: Roles) -> list[Row]:
    return await judge_caption(caption, reference.points, roles)


def _pooled(judged: Mapping[str, list[Row]], videos: Sequence[Reference]) -> Row:
    result: Row = {"by_category": {}, "by_genre": {}}
    for category, genre, in_slice in slices(videos, chain(*judged.values())):
        scores = Tally.of(judged, in_slice, category).scores()
        if category == OVERALL:
            result = scores | result
        else:
            result["by_genre" if genre else "by_category"][genre or category] = scores
    return result


_COUNTED = (*COUNTED, "score")
_METRICS = {
    "MCTS-VCB": (_judge_points, _pooled),
    "AutoDQ": (judge_events, autodq),
    "VDCscore": (judge_answers, vdcscore),
}


async def evaluate(
    captions: Mapping[str, str],
    references: Sequence[Reference],
    metric: Metric,
    roles: Roles,
    at_once: int,
    find: Callable[[str], Video] | None = None,
) -> Row:
    """Every video that has references counts, with a caption or without.

    `find` gives a home's video from its id. The `grounded` metric needs it.
    """

    async def on_video(caption: str | None, reference: Reference, roles: Roles) -> list[Row]:
        assert find
        try:
            return await judge_on_video(caption, reference, find(reference.id), roles)
        except BadVideo:
            return no_judgement(reference.points)

    judge, average = (on_video, _pooled) if metric == "grounded" else _METRICS[metric]
    videos = [video for video in references if video.points]
    judged = {video.id: list[Row]() for video in videos}
    outcomes: dict[object, Row] = {}  # Rows that count alike are one object, and hold no text.

    def outcome(row: Row) -> Row:
        values = tuple(map(row.get, _COUNTED))
        return outcomes.setdefault(values, dict(zip(_COUNTED, values, strict=True)))

    async def work(video: Reference) -> None:
        OWNER.set(video.id if find else None)
        judged[video.id] += map(outcome, await judge(captions.get(video.id), video, roles))
        advance()

    with progress("Judging", len(videos)) as advance:
        await in_parallel(work, videos, at_once)

    rows = [row for of_video in judged.values() for row in of_video]
    result = average(judged, videos)
    for side in ("precision", "recall"):
        if {row["entailed"] for row in rows if row["side"] == side} == {None}:
            result = dict.fromkeys(("precision", "recall", "f1"))
    return (
        {"metric": metric}
        | result
        | {
            "videos": len(videos),
            "missing": [video.id for video in videos if not captions.get(video.id)],
            "no_references": [video.id for video in references if not video.points],
            "failed": sum(row["entailed"] is None for row in rows),
            "failed_videos": [
                v for v, of_video in judged.items() if any(r["entailed"] is None for r in of_video)
            ],
        }
    )
