"""`grow`: `run` with one new video in a large home, against the same in a small one."""

from statistics import fmean

from perf.scale import PROGRAM, add_videos, measure, open_home
from perf.speed.bench import SIZES, Bench, Result

MOST = 1.5  # Times the small home's seconds, and its memory.
_VIDEOS, _TINY = (400, 10_000), (8, 16)
_TURNS = 5  # One in five is a `test` video, which changes other tables than the rest.


def grow(bench: Bench) -> Result:
    """The homes are those of perf/scale.py: tiny clips, and an instant model."""
    home, videos = open_home(bench.folder / "grow")

    def run(total: int) -> dict[str, float]:
        add_videos(videos, total)
        return measure([PROGRAM, "run"], home, scripted=True)

    def one_new(size: int) -> tuple[float, float]:
        run(size - _TURNS)
        turns = [run(total + 1) for total in range(size - _TURNS, size)]
        return fmean(turn["seconds"] for turn in turns), max(turn["peak_mb"] for turn in turns)

    few, many = _TINY if bench.size is SIZES["tiny"] else _VIDEOS
    (baseline, baseline_mb), (ours, mb) = one_new(few), one_new(many)
    verdict = "within" if mb <= MOST * baseline_mb else "OVER"
    memory = f"{mb} MB against {baseline_mb}, {verdict} {MOST} times"
    return Result(ours, baseline, f"among {many:,} videos and among {few}; {memory}")
