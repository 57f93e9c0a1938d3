"""AutoDQ, the metric of DREAM-1K (arXiv 2407.00634): which events does a caption get right?"""

import asyncio
from collections.abc import Mapping, Sequence
from statistics import fmean, harmonic_mean

from autocaption_dagster.evaluation.judging import distinct_sentences
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.roles import Roles
from autocaption_dagster.store.tables import Row

MOST_EVENTS = 10


async def judge_events(caption: str | None, reference: Reference, roles: Roles) -> list[Row]:
    judge, said = roles.leaderboard_judge, distinct_sentences(caption or "")
    wanted = [event.text for event in reference.points]
    extracted = await roles.extractor.events("\n".join(said), MOST_EVENTS) if said else []
    events = extracted or []
    recalled, supported = await asyncio.gather(
        judge.entailed(said, wanted),
        judge.entailed(distinct_sentences(reference.description), events),
    )
    sides = {
        "recall": zip(wanted, recalled, strict=True),
        "precision": [(caption, None)]
        if extracted is None
        else zip(events, supported, strict=True),
    }
    return [
        {"side": side, "text": text, "entailed": entailed}
        for side, judged in sides.items()
        for text, entailed in judged
    ]


def autodq(judged: Mapping[str, list[Row]], videos: Sequence[Reference]) -> Row:
    """The mean by video, then by subset, then overall. A caption with no event has precision 0."""

    def of(video: Reference, side: str) -> float:
        found = [row["entailed"] is True for row in judged[video.id] if row["side"] == side]
        return fmean(found or [0])

    subsets = {
        subset: average(
            [
                {side: of(v, side) for side in ("precision", "recall")}
                for v in videos
                if v.genre == subset
            ]
        )
        for subset in dict.fromkeys(video.genre for video in videos)
    }
    return average(list(subsets.values())) | {"by_subset": subsets}


def average(parts: Sequence[Row]) -> Row:
    """F1 comes from the mean precision and recall, and is not the mean of the parts' F1."""
    precision, recall = (fmean(part[side] for part in parts) for side in ("precision", "recall"))
    return {
        "precision": precision,
        "recall": recall,
        "f1": float(harmonic_mean([precision, recall])),
    }
