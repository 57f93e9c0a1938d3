"""From trajectories to preference pairs, in curriculum order."""

from collections import Counter
from itertools import groupby
from operator import itemgetter

from autocaption_dagster.protocols import failure
from autocaption_dagster.reflection.audit import copied
from autocaption_dagster.store.tables import Output, Row


def pairs_of(rounds: list[Row], stop_score: float) -> Output:
    """One video's pairs: at most one for each of its trajectories."""
    in_order = sorted(rounds, key=itemgetter("dimension", "step"))
    found = [select(list(own), stop_score) for _, own in groupby(in_order, itemgetter("dimension"))]
    reasons = Counter(each for each in found if isinstance(each, str))
    return Output([each for each in found if not isinstance(each, str)], reasons)


def select(trajectory: list[Row], stop_score: float) -> Row | str:
    """Its best caption against its worst, or the reason why it gives no pair."""
    first = trajectory[0]
    if role := trajectory[-1]["failed"]:
        return failure(role)
    if first["score"] is not None and first["score"] >= stop_score:
        return "passed at the first step"
    scored = [round_ for round_ in trajectory if round_["score"] is not None]
    if len(scored) < 2:
        return "fewer than two whole captions"
    rejected, *_, chosen = sorted(scored, key=itemgetter("score", "caption"))
    if chosen["caption"] == rejected["caption"]:
        return "identical captions"
    if chosen["score"] == rejected["score"]:
        return "no gap between scores"
    return {
        **{column: first[column] for column in ("video_id", "dimension", "prompt")},
        "chosen": chosen["caption"],
        "rejected": rejected["caption"],
        "chosen_score": chosen["score"],
        "rejected_score": rejected["score"],
        "gap": round(chosen["score"] - rejected["score"], 6),
        "reflected": any(round_["branch"] == "reflect" for round_ in trajectory),
        "written_up": bool(chosen["written_up"]),
        "copied": copied(chosen["caption"], chosen["prompt"]),
    }


def curriculum(pairs: list[Row]) -> list[Row]:
    """The clearest preferences come first."""
    ordered = sorted(pairs, key=lambda pair: (-pair["gap"], pair["video_id"], pair["dimension"]))
    return [pair | {"position": position} for position, pair in enumerate(ordered)]
