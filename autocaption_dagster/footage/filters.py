"""The videos that are not worth a model call, from their rows in `video_index`."""

from collections import defaultdict
from collections.abc import Iterable

from autocaption_dagster.rows import Row
from autocaption_dagster.settings.operation import FilterSettings

_AS_LONG, _AS_LARGE = 0.95, 0.9  # A copy within these shares of the best is no worse for it.


def junk(video: Row, filters: FilterSettings) -> tuple[str, str] | None:
    """The filter that stops a video, and why."""
    if min(video["width"], video["height"]) < filters.min_side:
        return "tiny", f"a side is shorter than filters.min_side ({filters.min_side})"
    if video["contrast"] < filters.min_contrast:
        return "blank", f"its contrast is below filters.min_contrast ({filters.min_contrast:g})"
    if video["motion"] < filters.min_motion:
        return "still", f"its motion is below filters.min_motion ({filters.min_motion:g})"
    return None


def better_copies(usable: Iterable[Row]) -> dict[str, str]:
    """The path of the best copy, for each video that is not the best on its side of the split."""
    sets = defaultdict(list)
    for row in usable:
        sets[row["copy_set"], row["split"]].append(row)
    found: dict[str, str] = {}
    for copies in sets.values():
        best = _best(copies)
        found |= {r["video_id"]: best["path"] for r in copies if r["video_id"] != best["video_id"]}
    return found


def _best(copies: list[Row]) -> Row:
    """The longest, then the one with the largest picture, then the least compressed."""
    longest = max(row["duration_s"] for row in copies)
    whole = [row for row in copies if row["duration_s"] >= _AS_LONG * longest]
    largest = max(map(_pixels, whole))
    sharp = [row for row in whole if _pixels(row) >= _AS_LARGE * largest]
    return max(sharp, key=lambda row: (row["size"], row["video_id"]))


def _pixels(video: Row) -> float:
    return float(video["width"] * video["height"] * (1 - video["bars"]))
