"""Each video's line in the list of them all, with the figures that the list is sorted by."""

import posixpath
from itertools import takewhile
from statistics import fmean

from autocaption_dagster.rows import Row

_FROM_THE_FILE = ("split", "status", "reason", "genre")


def line_of(video: str, data: Row, threshold: float | None) -> Row:
    """`data` is the video's page's. The figures are those at `threshold`."""

    def at_threshold(table: str) -> list[Row]:
        return [row for row in data[table] if row["threshold"] == threshold]

    file, candidates, reviews = data["raw_videos"][0], data["verified_key_points"], data["reviews"]
    folder, name = posixpath.split(file["path"])
    line = {"id": video, "name": name, "folder": folder}
    line |= {key: file[key] for key in _FROM_THE_FILE if file[key]}
    if file["start_s"] is not None:
        line |= {"span": [file["start_s"], file["end_s"]], "file": data.get("player")}
    kept = {row["key_point_id"] for row in at_threshold("benchmark")}
    checked = {*reviews, *(review["id"] for review in reviews.values())}
    line |= {"points": len(kept), "unchecked": len(kept - checked)}
    if candidates:
        line["passed"] = _percent([bool(point["passed"]) for point in candidates])
    judged = at_threshold("judgements")
    recalled = [r["entailed"] for r in judged if r["model"] == "base" and r["side"] == "recall"]
    rounds = at_threshold("reflection_trajectories")
    scores = [r["score"] for r in rounds if r["branch"] == "initial" and r["score"] is not None]
    if any(entailed is not None for entailed in recalled):
        line["score"] = _percent(list(map(bool, recalled)))
    elif scores:
        line["score"] = round(fmean(scores))
    if reviews:
        line["reviews"] = {point: review["at"] for point, review in reviews.items()}
    return line


def _percent(flags: list[bool]) -> int:
    return round(100 * sum(flags) / len(flags))


def in_order(lines: list[Row]) -> list[Row]:
    """By name, and with folders that start below the one that all the videos share."""
    folders = {line["folder"] for line in lines}
    levels = zip(*(folder.split("/") for folder in folders), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    below = {folder: "/".join(folder.split("/")[shared:]) for folder in folders}
    for line in lines:
        line["folder"] = below[line["folder"]]
    return sorted(lines, key=lambda v: (v["name"].casefold(), v["folder"], v.get("span", [])))
