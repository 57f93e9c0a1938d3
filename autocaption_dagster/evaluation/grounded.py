"""The `grounded` metric: each clause of a caption meets the video, and not only the key points."""

import asyncio

from autocaption_dagster.evaluation.judging import (
    distinct_sentences,
    judge_caption,
    recall_rows,
    with_sources,
)
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.protocols import Label
from autocaption_dagster.roles import Roles
from autocaption_dagster.search.support import Support, support_for, weight_of
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.video import Video


async def judge_by(
    metric: str, caption: str | None, reference: Reference, video: Video, roles: Roles
) -> list[Row]:
    if metric == "grounded":
        return await judge_on_video(caption, reference, video, roles)
    return await judge_caption(caption, reference.points, roles)


async def judge_on_video(
    caption: str | None, reference: Reference, video: Video, roles: Roles
) -> list[Row]:
    """A row for each point, and for each statement, which weighs as much as it has words."""
    said, points = distinct_sentences(caption or ""), reference.points
    [extracted] = await roles.extractor.extract(["\n".join(said)]) if said else [[]]
    sources = with_sources(extracted or [], said)
    statements, references = list(sources), sorted(point.text for point in points)
    judged = [] if extracted is None else statements
    recall, support, labels = await asyncio.gather(
        recall_rows(said, points, roles),
        support_for(judged, references, video, roles, roles.leaderboard_judge, reference.rejected),
        roles.categoriser.label(statements),
    )
    rows = [row | {"weight": weight_of(row["text"], row["category"])} for row in recall]
    for text, label in zip(statements, labels, strict=True):
        verdict = _unless_a_guess(support.get(text), label)
        rows.append(
            {"side": "precision", "text": text, "sentence": sources[text]}
            | {"category": label and label.category, "weight": float(len(text.split()))}
            | {"verdict": verdict, "entailed": verdict and verdict == "supported"}
        )
    return rows


def _unless_a_guess(support: Support | None, label: Label | None) -> Support | None:
    """No video shows a guess or an opinion to be true, whatever a verifier says."""
    fault = label and label.fault
    if fault == "a guess" and support in ("supported", "unknown"):
        return "guessed"
    return "unknown" if fault == "subjective" and support == "supported" else support
