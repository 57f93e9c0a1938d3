"""Each video's data, in a file of its own that its page loads when it is opened."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import inf

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.benchmark.sampling import doubt
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.progress import progress
from autocaption_dagster.report import measured
from autocaption_dagster.report.folder import ReportFolder
from autocaption_dagster.report.listing import in_order, line_of
from autocaption_dagster.report.media import MOVED, Holding, frames_of, player_of
from autocaption_dagster.report.reviews import ShownReviews
from autocaption_dagster.report.scripts import script
from autocaption_dagster.rows import Row

_SHOWN = {
    "raw_videos": "path split status reason duration_s width height genre leaked start_s end_s",
    "mcts_trees": "node_id parent_id action detail text mc sm q visits start_s end_s",
    "verified_key_points": "key_point_id node_id text category verdicts passed reason level "
    "mentions twin_id origin start_s end_s",
    "benchmark": "threshold key_point_id",
    "reflection_trajectories": "threshold dimension branch prompt caption cut score suggestion "
    "written_up",
    "preference_pairs": "threshold dimension prompt chosen rejected chosen_score rejected_score",
    "captions": "threshold model caption cut reason",
    "judgements": "threshold model side text sentence entailed",
}


def write_videos(pipeline: Pipeline, out: ReportFolder, holding: Holding) -> list[Row]:
    """Returns a line for each video, for the list of them."""
    store, find, lines = pipeline.store, pipeline.video_finder(), []
    heads = {table: store.heads(table) for table in _SHOWN}
    lowest = min((head.partition.threshold or 0 for head in heads["benchmark"]), default=None)
    reviews = ShownReviews(store)

    def read(table: str, batch: str | None) -> list[pa.Table]:
        columns = ["video_id", *_SHOWN[table].split()]
        return [store.read(h, columns) for h in heads[table] if h.partition.batch == batch]

    unbatched = {table: read(table, None) for table in _SHOWN}

    def rows_of(table: str, batch: str | None, videos: pa.Array) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for part in unbatched[table] or read(table, batch):
            for row in part.filter(pc.is_in(part["video_id"], videos)).to_pylist():
                found[row.pop("video_id")].append(row)
        return found

    def media(video_id: str) -> Row:
        try:
            video = find(video_id)
        except UserError:  # It has left the source since the last run.
            return {"no_player": MOVED}
        frames = frames_of(video, pipeline.home.strip(video_id), out)
        return frames | player_of(video, holding, out)

    def measurements(video_id: str) -> Row | None:
        """The reply cache has them, if this is the machine that measured."""
        with suppress(UserError):
            found = pipeline.roles.measured.get(find(video_id))
            return measured.shown(found) if found else None
        return None

    def page_of(video: str, data: Row) -> Row:
        points = data["verified_key_points"]
        for point in points:
            distance = doubt(point, pipeline.settings.benchmark)
            point["doubt"] = None if distance == inf else round(distance, 2)
        if any(point["start_s"] is not None for point in points):
            data["measured"] = measurements(video)
        proposed = {point["key_point_id"] for point in points}
        return data | {"id": video, "reviews": reviews.of(video, proposed)}

    total = sum(head.rows for head in heads["raw_videos"])
    with progress("Reporting", total) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for batch in heads["raw_videos"]:
            ids = store.read(batch, ["video_id"])["video_id"].combine_chunks()
            tables = {table: rows_of(table, batch.partition.batch, ids) for table in _SHOWN}
            files = tables["raw_videos"]
            usable = [video for video, copies in files.items() if copies[0]["status"] == "ok"]
            seen = dict(zip(usable, pool.map(media, usable), strict=True))
            for video in list(files):
                data = {table: rows[video] for table, rows in tables.items()}
                page = page_of(video, data | seen.get(video, {}))
                out.write(f"data/{video}.js", script("VIDEO", page))
                line = line_of(video, page, lowest)
                if additions := reviews.additions(video):
                    line["additions"] = additions
                lines.append(line)
                advance()
    return in_order(lines)
