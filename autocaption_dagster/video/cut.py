"""Splitting long videos at their scene changes, into clips that a few frames can show."""

import csv
import io
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from math import ceil
from operator import itemgetter
from pathlib import Path

import numpy as np
from scenedetect import AdaptiveDetector, FrameTimecode

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.files import locked, replace_text, replacing
from autocaption_dagster.records import read_records
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.container import file_faults
from autocaption_dagster.video.decode import every_frame
from autocaption_dagster.video.encode import Shown, shown, write_clip
from autocaption_dagster.video.list_file import clip_name
from autocaption_dagster.video.scan import scan
from autocaption_dagster.video.timeline import Timeline
from autocaption_dagster.video.video import Video

LIST = "clips.csv"
_DETECTOR_PIXELS = 160 * 90
_SHORTEST_STILL_S = 0.5


def cut(video: Video, out: Path, shortest_s: float, longest_s: float) -> list[Row]:
    """Writes the clips, and adds them to the list. A lone short scene is kept."""
    timeline = scan(video.path)
    changes = _scene_changes(video.path, timeline)
    edges = clip_edges(changes, timeline.duration_s, shortest_s, longest_s)
    whole = len(edges) == 2
    files = {0: video.path.absolute()} if whole else _write_clips(video, timeline, edges, out)
    rows = [
        {
            "path": os.path.join(".", os.path.relpath(file, out)),  # noqa: PTH118  # Never a formula.
            "group": video.id,
            "source": str(video.path.absolute()),
            "start_s": round(edges[number], 3),
            "end_s": round(edges[number + 1], 3),
        }
        for number, file in files.items()
    ]
    _add_to_list(out / LIST, rows)
    return rows


def clip_edges(
    changes: list[float], duration_s: float, shortest_s: float, longest_s: float
) -> list[float]:
    """A scene that is too short joins the next, and one that is too long is cut evenly."""
    scenes = [0.0]
    for change in changes:
        if min(change - scenes[-1], duration_s - change) >= shortest_s:
            scenes.append(change)
    edges = []
    for start, end in pairwise([*scenes, duration_s]):
        parts = ceil((end - start) / longest_s)
        edges += [start + (end - start) * part / parts for part in range(parts)]
    return [*edges, duration_s]


def _scene_changes(path: Path, timeline: Timeline) -> list[float]:
    detector, times, changes = AdaptiveDetector(min_scene_len=1), [], []
    screen = timeline.screen(_DETECTOR_PIXELS)
    with file_faults():
        for number, frame in enumerate(every_frame(path, timeline)):
            stamp = frame.pts or 0
            times.append((stamp - timeline.start) * timeline.tick_s)
            small = np.array(screen.show(frame, timeline.pixel_aspect_at(stamp)))[..., ::-1]
            # Pictures are counted, and their own times looked up, so the rate here is unused.
            changes += detector.process_frame(FrameTimecode(number, 25.0), small.copy())
    return [times[change.frame_num] for change in changes]


def _write_clips(
    video: Video, timeline: Timeline, edges: list[float], out: Path
) -> dict[int, Path]:
    files = {}
    for number, pictures in groupby(_by_clip(shown(video.path, timeline), edges), itemgetter(0)):
        files[number] = out / clip_name(video.path.stem, video.id, number + 1)
        with replacing(files[number]) as draft:
            write_clip(draft, (picture for _, picture in pictures), video.path, timeline)
    if not files:
        raise BadVideo("none of its pictures can be decoded")
    return files


def _by_clip(pictures: Iterable[Shown], edges: list[float]) -> Iterator[tuple[int, Shown]]:
    """Each with its clip's number. A still that outlasts its clip goes on in the next."""
    inner = edges[1:-1]
    for picture in pictures:
        number = bisect_right(inner, picture.start_s)
        while number < len(inner) and picture.end_s - inner[number] > _SHORTEST_STILL_S:
            yield number, picture._replace(end_s=inner[number])
            picture, number = picture._replace(start_s=inner[number]), number + 1
        yield number, picture


def _add_to_list(file: Path, rows: list[Row]) -> None:
    """Keeps the rows of other videos, with any columns that someone has added."""
    with locked(file.with_name(f".{file.name}.lock"), str(file)):
        before = [r.fields for r in read_records(file, {"path": []})] if file.exists() else []
        earlier = {row["path"]: row for row in before}
        others = [row for row in before if row.get("group") != rows[0]["group"]]
        rows = others + [earlier.get(row["path"], {}) | row for row in rows]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
        replace_text(file, text.getvalue())
