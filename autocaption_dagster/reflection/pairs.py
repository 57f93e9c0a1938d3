"""From trajectories to preference pairs, in curriculum order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from operator import attrgetter, itemgetter

from autocaption_dagster.protocols import failure
from autocaption_dagster.reflection.audit import copied
from autocaption_dagster.rows import Kept, PreferencePair, TrajectoryRound
from autocaption_dagster.rules.asked import other_language


def pairs_of(
    rounds: Iterable[TrajectoryRound], stop_score: float, least_gap: float = 0
) -> Kept[PreferencePair]:
    """One video's pairs: at most one for each of its trajectories."""
    in_order = sorted(rounds, key=attrgetter("dimension", "step"))
    trajectories = [list(steps) for _, steps in groupby(in_order, attrgetter("dimension"))]
    found = [select(trajectory, stop_score, least_gap) for trajectory in trajectories]
    reasons = Counter(each for each in found if isinstance(each, str))
    sound = [
        {"prompt": trajectory[0].prompt, "caption": caption}
        for trajectory, each in zip(trajectories, found, strict=True)
        if isinstance(each, str) and (caption := _sound_caption(trajectory, stop_score))
    ]
    pairs = [replace(each, sound=sound) for each in found if not isinstance(each, str)]
    return Kept(pairs, reasons)


def _sound_caption(trajectory: list[TrajectoryRound], stop_score: float) -> str | None:
    """Its last caption, if that was mended or passed, and is in the prompt's language."""
    last = trajectory[-1]
    if last.caption is None or last.score is None:
        return None
    if other_language(trajectory[0].prompt, last.caption):
        return None
    return last.caption if last.written_up or last.score >= stop_score else None


def select(
    trajectory: list[TrajectoryRound], stop_score: float, least_gap: float = 0
) -> PreferencePair | str:
    """Sets a trajectory's best caption against its worst, or says why it gives no pair.

    A mended caption is set against the first, which it mends.
    """
    first = trajectory[0]
    if role := trajectory[-1].failed:
        return failure(role)
    if first.score is not None and first.score >= stop_score:
        return "passed at the first step"
    if trajectory[-1].written_up and trajectory[-1].caption is None:
        return "nothing sound to mend"
    scored = [
        (round_.score, round_.caption, round_)
        for round_ in trajectory
        if round_.score is not None and round_.caption is not None
    ]
    if len(scored) < 2:
        return "fewer than two whole captions"
    if not trajectory[-1].written_up:
        scored.sort(key=itemgetter(0, 1))
    rejected_score, rejected, _ = scored[0]
    chosen_score, chosen, best = scored[-1]
    if chosen == rejected:
        return "identical captions"
    if chosen_score <= rejected_score:
        return "no gap between scores"
    if chosen_score - rejected_score < least_gap:
        return "no clear winner"
    if other_language(first.prompt, chosen):
        return "the best caption is not in the prompt's language"
    return PreferencePair(
        video_id=first.video_id,
        dimension=first.dimension,
        prompt=first.prompt,
        chosen=chosen,
        rejected=rejected,
        chosen_score=chosen_score,
        rejected_score=rejected_score,
        gap=round(chosen_score - rejected_score, 6),
        reflected=any(round_.branch == "reflect" for round_ in trajectory),
        written_up=bool(best.written_up),
        copied=copied(chosen, best.prompt),
    )


def curriculum(pairs: Iterable[PreferencePair]) -> list[PreferencePair]:
    """The clearest preferences come first."""
    ordered = sorted(pairs, key=lambda pair: (-pair.gap, pair.video_id, pair.dimension))
    return [replace(pair, position=position) for position, pair in enumerate(ordered)]
