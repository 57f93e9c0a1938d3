"""Writing a long video's clips as files of their own, with a list of them."""

import csv
import io
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.files import locked, replace_text, replacing
from autocaption_dagster.records import read_records
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.encode import Shown, shown, write_clip
from autocaption_dagster.video.frames import Span
from autocaption_dagster.video.list_file import clip_name
from autocaption_dagster.video.shot_search import find_shots
from autocaption_dagster.video.timeline import ROUNDING_S, Timeline
from autocaption_dagster.video.timeline_cache import whole_timeline
from autocaption_dagster.video.video import Video

LIST = "clips.csv"
_SHORTEST_STILL_S = 0.5


def cut(video: Video, out: Path, shortest_s: float, longest_s: float) -> list[Row]:
    """Writes the clips, and adds them to the list. A lone short scene is kept."""
    out = out.resolve()  # A list is read from its real folder, so `..` must start there.
    with TemporaryDirectory() as cache:
        video = replace(video, cache=Path(cache))
        spans = find_shots(video).spans(shortest_s, longest_s)
        timeline = whole_timeline(video.path, video.kept_timeline)
    whole = len(spans) == 1
    files = {0: video.path.absolute()} if whole else _write_clips(video, timeline, spans, out)
    rows = [
        {
            "path": os.path.join(".", os.path.relpath(file, out)),  # noqa: PTH118  # Never a formula.
            "group": video.id,
            "source": str(video.path.absolute()),
            **spans[number]._asdict(),
        }
        for number, file in files.items()
    ]
    _add_to_list(out / LIST, rows)
    return rows


def _write_clips(video: Video, timeline: Timeline, spans: list[Span], out: Path) -> dict[int, Path]:
    files = {}
    for number, pictures in groupby(_by_clip(shown(video.path, timeline), spans), itemgetter(0)):
        files[number] = out / clip_name(video.path.stem, video.id, number + 1)
        with replacing(files[number]) as draft:
            write_clip(draft, (picture for _, picture in pictures), video.path, timeline)
    if not files:
        raise BadVideo("none of its pictures can be decoded")
    return files


def _by_clip(pictures: Iterable[Shown], spans: list[Span]) -> Iterator[tuple[int, Shown]]:
    """Each with its clip's number. A still that outlasts its clip goes on in the next."""
    inner = [span.start_s for span in spans[1:]]
    for picture in pictures:
        number = bisect_right(inner, picture.start_s + ROUNDING_S)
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
