"""Where videos, key points and trajectories go: a funnel for each unit, and each adds up."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.store.tables import TABLES

Counts = dict[float | None, int]  # By threshold. None stands for every threshold.
Thresholds = Sequence[float | None]  # None alone, where no table has one yet.
Reasons = dict[str, Counts]


@dataclass
class Step:
    name: str
    table: str
    counts: Counts
    drops: Reasons = field(default_factory=dict)  # Since the step before. Below 0 is a gain.


@dataclass
class Funnel:
    unit: str
    steps: list[Step]
    failures: Reasons = field(default_factory=dict)  # Of models' replies, which are no unit here.


@dataclass
class _Tally:
    """A table's manifests, with what they count in videos apart from what they count in rows."""

    videos: Counts = field(default_factory=lambda: defaultdict(int))
    video_drops: Reasons = field(default_factory=lambda: defaultdict(Counter))
    row_drops: Reasons = field(default_factory=lambda: defaultdict(Counter))


def funnels(pipeline: Pipeline, thresholds: Thresholds, stale: Container[str]) -> list[Funnel]:
    def step(name: str, table: str, count: str, *drops: Reasons) -> Step:
        threshold = "threshold" if TABLES[table].by_threshold else "NULL"
        counted = pipeline.query(f"SELECT {threshold}, {count} FROM {table} GROUP BY 1").values()
        built = {head.partition.threshold: 0 for head in pipeline.store.heads(table)}
        return Step(name, table, built | {at: int(n) for at, n in counted}, _joined(*drops))

    names = ("raw_videos", "mcts_trees", "verified_key_points", "benchmark")
    raw, trees, verified, benchmark = (_tally(pipeline, name) for name in names)
    reflected = _tally(pipeline, "reflection_trajectories")
    pairs = _tally(pipeline, "preference_pairs")
    lost = _joined(*(each.video_drops for each in (trees, verified, benchmark, reflected)))
    # A trajectory that failed is there all the same, and is counted where it gives no pair.
    unstarted = {why: n for why, n in reflected.row_drops.items() if not is_failure(why)}
    started = step("Trajectories", "reflection_trajectories", "count(*) FILTER (step = 0)")
    possible = {at: n + _total(unstarted, at) for at, n in started.counts.items()}
    started.drops = _joined(unstarted)
    usable = "count(*) FILTER (status = 'ok')"
    videos = [
        step("Files and clips", "video_index", "count(path)"),
        step("Usable videos", "raw_videos", usable, raw.video_drops, raw.row_drops),
        Step("Videos reflected on", "reflection_trajectories", reflected.videos, lost),
    ]
    passed = "count(*) FILTER (passed)"
    points = [
        step("Statements from the search", "mcts_trees", "sum(len(key_points))"),
        step("Verified key points", "verified_key_points", passed, verified.row_drops),
        step("Benchmark points", "benchmark", "count(*)", benchmark.row_drops),
    ]
    trajectories = [
        Step("Videos reflected on, times their dimensions", "", possible),
        started,
        step("Preference pairs, one from each", "preference_pairs", "count(*)", pairs.row_drops),
    ]
    for steps in (videos, points, trajectories):
        for before, after in pairwise(steps):
            _balance(before, after, thresholds, stale)
    return [
        Funnel("Videos", videos),
        Funnel("Key points", points, _joined(trees.row_drops)),
        Funnel("Trajectories", trajectories),
    ]


def _tally(pipeline: Pipeline, table: str) -> _Tally:
    tally = _Tally()
    for manifest in pipeline.store.manifests(table):
        threshold = manifest.partition.threshold
        tally.videos[threshold] += sum(entry.usable for entry in manifest.videos.values())
        for reason, count in manifest.drops.items():
            tally.video_drops[reason][threshold] += count
        for entry in manifest.videos.values():
            drops = tally.row_drops if entry.usable else tally.video_drops
            for reason, count in entry.drops.items():
                drops[reason][threshold] += count
    return tally


def _joined(*parts: Reasons) -> Reasons:
    """The commonest reason first."""
    joined: dict[str, Counter[float | None]] = defaultdict(Counter)
    for part in parts:
        for reason, counts in part.items():
            joined[reason].update(counts)
    in_order = sorted(joined, key=lambda reason: (-joined[reason].total(), reason))
    return {reason: dict(joined[reason]) for reason in in_order}


def count_at(counts: Counts, threshold: float | None) -> int | None:
    found = [counts[at] for at in {None, threshold} if at in counts]
    return sum(found) if found else None


def _total(drops: Reasons, threshold: float | None) -> int:
    return sum(count_at(counts, threshold) or 0 for counts in drops.values())


def _balance(before: Step, after: Step, thresholds: Thresholds, stale: Container[str]) -> None:
    """Names the difference that no drop accounts for."""
    for threshold in thresholds:
        start, end = count_at(before.counts, threshold), count_at(after.counts, threshold)
        if start is None or end is None:
            continue
        if rest := start - _total(after.drops, threshold) - end:
            by_people = rest < 0 and after.table == "benchmark" and "benchmark" not in stale
            reason = "brought in by people" if by_people else "waiting for the next run"
            after.drops.setdefault(reason, {})[threshold] = rest
