"""A long file's timeline is kept on disk, so that its clips do not each read the whole file."""

import json
from contextlib import suppress
from math import inf
from pathlib import Path

import av
import numpy as np

from autocaption_dagster.video.display import Format, Orientation
from autocaption_dagster.video.frames import Span
from autocaption_dagster.video.limits import check_duration
from autocaption_dagster.video.scan import scan
from autocaption_dagster.video.timeline import Landmark, Timeline

# Another FFmpeg may divide a file into other packets.
_MADE_BY = f"1 {av.library_versions['libavformat']}"


def timeline_of(
    path: Path, kept: Path | None, span: Span | None = None, longest_s: float | None = None
) -> Timeline:
    """Of a span, or else of the whole file, which is refused if it is longer than `longest_s`."""
    if span:
        return whole_timeline(path, kept).within(span)
    timeline = whole_timeline(path, kept, longest_s or inf)
    check_duration(timeline.duration_s, longest_s)
    return timeline


def whole_timeline(path: Path, kept: Path | None, keep_over_s: float = 0) -> Timeline:
    if not (timeline := _load(kept) if kept else None):
        timeline = scan(path)
        if kept and timeline.duration_s > keep_over_s:
            _save(timeline, kept)
    return timeline


def duration_of(path: Path, kept: Path | None, keep_over_s: float) -> float:
    return whole_timeline(path, kept, keep_over_s).duration_s


def _save(timeline: Timeline, file: Path) -> None:
    from autocaption_dagster.files import replacing  # Its imports would slow each decoder's start.

    arrays = {k: v for k, v in vars(timeline).items() if isinstance(v, np.ndarray)}
    rest = {k: v for k, v in vars(timeline).items() if k not in arrays}
    rest["formats"] = list(map(vars, timeline.formats))
    with replacing(file) as draft, draft.open("wb") as out:
        np.savez(out, allow_pickle=False, rest=json.dumps([_MADE_BY, rest]).encode(), **arrays)


def _load(file: Path) -> Timeline | None:
    """None if it is missing, damaged or outdated."""
    with suppress(Exception), file.open("rb") as data:  # Damage to a zip raises a dozen kinds.
        fields = dict(np.load(data))
        made_by, rest = json.loads(fields.pop("rest").item())
        mirrored, degrees, matrix = rest["orientation"]
        rest["orientation"] = Orientation(mirrored, degrees, matrix and tuple(matrix))
        rest["landmarks"] = list(map(Landmark._make, rest["landmarks"]))
        rest["formats"] = [Format(**format) for format in rest["formats"]]
        rest["parts"] = list(map(tuple, rest["parts"]))
        rest["stream_corrections"] = tuple(rest["stream_corrections"])
        return Timeline(**fields, **rest) if made_by == _MADE_BY else None
    return None
