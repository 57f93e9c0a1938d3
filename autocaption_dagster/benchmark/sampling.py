"""Which key points people are asked to check, and which of their verdicts estimate the rest."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from math import inf

from autocaption_dagster.benchmark.key_points import to_spare
from autocaption_dagster.hashing import digest
from autocaption_dagster.rows import Row, Verdict, measured
from autocaption_dagster.settings.search import BenchmarkSettings
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables.reviews import REVIEW_DRAWS


@dataclass(frozen=True)
class Drawn:
    """A row of `review_draws`."""

    draw: str
    key_point_id: str
    video_id: str
    threshold: float
    at_random: bool
    asked: bool  # False if it had a verdict already, and so is not in the file.


def read_draws(store: Store) -> list[Drawn]:
    return [Drawn(**row) for row in store.logs.read(REVIEW_DRAWS).to_pylist()]


def at_random(points: Iterable[str], checked: Container[str], count: int, seed: int) -> list[str]:
    """A random sample, just so long that it has `count` unchecked points.

    Passing over the checked ones would bias it, once people had picked out the doubtful ones.
    """
    sample = []
    for point in sorted(points, key=lambda point: digest(seed, point)):
        if not count:
            break
        sample.append(point)
        count -= point not in checked
    return sample


def doubt(point: Row, settings: BenchmarkSettings) -> float:
    """How far a candidate's margins are from deciding otherwise. The least is the most doubtful."""
    verdicts = Verdict.from_rows(point["verdicts"])
    if measured(verdicts):
        return inf
    if any(verdict.margin is not None for verdict in verdicts):
        return abs(to_spare(verdicts, point["category"], point["mentions"], settings))
    # After a no, the others may not have been asked.
    agreed = {verdict.accepted for verdict in verdicts} in ({True}, {False}, {False, None})
    return inf if agreed else 0.0


def random_sample(draws: Sequence[Drawn], checked: Container[str], threshold: float) -> set[str]:
    """The checked points that were drawn at random from all those at `threshold`.

    Of a draw that is half answered, only half of the points that were checked before it count.
    """
    by_draw = defaultdict(list)
    for drawn in draws:
        if drawn.at_random and drawn.threshold >= threshold:
            by_draw[drawn.draw].append(drawn)
    sample = set()
    for draw in by_draw.values():
        asked = [drawn.key_point_id for drawn in draw if drawn.asked]
        before = [drawn.key_point_id for drawn in draw if not drawn.asked]
        answered = [point for point in asked if point in checked]
        share = len(answered) / len(asked) if asked else 1
        sample |= {*answered, *before[: int(share * len(before))]}
    return sample
