"""Each video's data and frames, in files of their own that its page loads when it is opened."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from autocaption_dagster.benchmark.review import read_reviews
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.progress import progress
from autocaption_dagster.report.folder import ReportFolder
from autocaption_dagster.report.scripts import script
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video import strip
from autocaption_dagster.video.video import Video

_SHOWN = {
    "raw_videos": "path split status reason duration_s width height genre group leaked",
    "mcts_trees": "node_id parent_id action detail text mc sm q visits",
    "verified_key_points": "key_point_id node_id text category verdicts passed reason level "
    "twin_id start_s end_s",
    "benchmark": "threshold key_point_id",
    "reflection_trajectories": "threshold dimension branch prompt caption cut score suggestion "
    "written_up",
    "preference_pairs": "threshold dimension chosen rejected",
    "captions": "threshold model kind caption cut reason",
    "judgements": "threshold model side text sentence entailed",
}


def write_videos(pipeline: Pipeline, out: ReportFolder) -> list[Row]:
    """Returns a line for each video, for the list of them."""
    store, find, lines = pipeline.store, pipeline.video_finder(), []
    heads = {table: store.heads(table) for table in _SHOWN}
    reviews = {point: review.accepted for point, review in read_reviews(store).items()}

    def read(table: str, batch: str | None) -> list[pa.Table]:
        columns = ["video_id", *_SHOWN[table].split()]
        return [store.read(h, columns) for h in heads[table] if h.partition.batch == batch]

    unbatched = {table: read(table, None) for table in _SHOWN}

    def rows_of(table: str, batch: str | None, videos: pa.Array) -> dict[str, list[Row]]:
        parts = unbatched[table] or read(table, batch)
        filtered = (part.filter(pc.is_in(part["video_id"], videos)) for part in parts)
        return by_video(row for part in filtered for row in part.to_pylist())

    def media(video_id: str) -> dict[str, str]:
        try:
            video = find(video_id)
        except UserError:  # It has left the source since the last run.
            return {}
        return _media(video, pipeline.home.strip(video_id), out)

    total = sum(head.rows for head in heads["raw_videos"])
    with progress("Reporting", total) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for batch in heads["raw_videos"]:
            ids = store.read(batch, ["video_id"])["video_id"].combine_chunks()
            tables = {table: rows_of(table, batch.partition.batch, ids) for table in _SHOWN}
            files = tables["raw_videos"]
            usable = [video for video, copies in files.items() if copies[0]["status"] == "ok"]
            seen = dict(zip(usable, pool.map(media, usable), strict=True))
            for video, [file, *_] in files.items():
                data = {table: rows[video] for table, rows in tables.items()}
                ids = (point["key_point_id"] for point in data["verified_key_points"])
                reviewed = {point: reviews[point] for point in ids if point in reviews}
                shown = data | seen.get(video, {}) | {"reviews": reviewed}
                out.write(f"data/{video}.js", script("VIDEO", shown))
                points = sum(bool(point["passed"]) for point in data["verified_key_points"])
                lines.append(
                    {"id": video, "name": Path(file["path"]).name, "points": points}
                    | {
                        key: file[key]
                        for key in ("split", "status", "reason", "genre")
                        if file[key]
                    }
                )
                advance()
    return sorted(lines, key=lambda line: line["name"].casefold())


def _media(video: Video, kept: Path, out: ReportFolder) -> dict[str, str]:
    """A strip of frames, and a link to the file if it is on this machine."""
    media = {"frames": f"frames/{video.id}.jpg"}
    if not out.keep(media["frames"]):
        if not _is_picture(kept):  # Another machine took the video in, or the cache was harmed.
            try:
                strip.write_strip(video.frames(strip.FRAMES), kept)
            except UserError, BadVideo:  # It has changed since the last run.
                return {}
        out.write(media["frames"], kept.read_bytes())
    if not video.prefix:
        media["player"] = f"videos/{video.id}{video.path.suffix.lower()}"
        out.link(media["player"], video.path)
    return media


def _is_picture(file: Path) -> bool:
    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(file) as image:
        image.draft("L", (1, 1))  # All of the file is still read.
        image.load()
        return True
    return False
