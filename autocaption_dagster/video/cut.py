"""Splitting long videos at their scene changes, into clips that a few frames can show."""

import csv
import io
import os
from bisect import bisect_right
from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby, pairwise
from math import ceil
from pathlib import Path

import av
from scenedetect import AdaptiveDetector, FrameTimecode

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.files import locked, replace_text, replacing
from autocaption_dagster.records import read_records
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.container import open_video
from autocaption_dagster.video.decode import packets, sample_frames
from autocaption_dagster.video.list_file import clip_name
from autocaption_dagster.video.video import Video

LIST = "clips.csv"
_MS = Fraction(1, 1000)


def cut(video: Video, out: Path, shortest_s: float, longest_s: float) -> list[Row]:
    """Writes the clips, without sound, and adds them to the list. A lone short scene is kept."""
    duration_s = sample_frames(video.path, 1).duration_s
    edges = clip_edges(_scene_changes(video.path), duration_s, shortest_s, longest_s)
    files = {0: video.path.absolute()} if len(edges) == 2 else _write_clips(video, edges, out)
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


def _pictures(path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each with its time from the first."""
    with open_video(path) as (container, stream):
        stream.codec_context.thread_type, first = "AUTO", None
        tick_s = float(stream.time_base or 0)

        def frames() -> Iterator[av.VideoFrame]:
            for stamp, packet in packets(container, stream):
                packet.pts = stamp
                yield from stream.codec_context.decode(packet)
            yield from stream.codec_context.decode(None)

        for frame in frames():
            first = frame.pts if first is None else first
            yield ((frame.pts or 0) - (first or 0)) * tick_s, frame


def _scene_changes(path: Path) -> list[float]:
    detector, times, changes = AdaptiveDetector(min_scene_len=1), [], []
    for number, (time, frame) in enumerate(_pictures(path)):
        times.append(time)
        small = frame.to_ndarray(width=160, height=90, format="bgr24")
        # Pictures are counted, and their own times looked up, so the rate given here is unused.
        changes += detector.process_frame(FrameTimecode(number, 25.0), small)
    return [times[change.frame_num] for change in changes]


def _write_clips(video: Video, edges: list[float], out: Path) -> dict[int, Path]:
    with open_video(video.path) as (_, source):
        pixel_aspect, rate = source.sample_aspect_ratio or Fraction(1), source.average_rate or 25
    files = {}
    inner = edges[1:-1]
    for number, pictures in groupby(_pictures(video.path), lambda p: bisect_right(inner, p[0])):
        files[number] = out / clip_name(video.path.stem, video.id, number + 1)
        with replacing(files[number]) as draft, av.open(str(draft), "w", "mp4") as container:
            # One thread, so that cutting again gives the same bytes, and so the same videos.
            stream = container.add_stream(
                "libx264",
                round(float(rate)) or 1,
                {"crf": "18", "preset": "veryfast", "threads": "1"},
            )
            stream.codec_context.time_base = _MS
            stream.codec_context.sample_aspect_ratio = pixel_aspect
            last = -1
            for time, frame in pictures:
                if last < 0:
                    stream.codec_context.width = frame.width // 2 * 2 or 2
                    stream.codec_context.height = frame.height // 2 * 2 or 2
                    stream.set_display_rotation(frame.rotation)
                    start = time
                last = max(last + 1, round((time - start) * 1000))
                frame.pts, frame.time_base = last, _MS
                frame.pict_type = av.video.frame.PictureType.NONE
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    if not files:
        raise BadVideo("none of its pictures can be decoded")
    return files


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
