"""The tables of the source's files."""

from autocaption_dagster.store.tables.table import (
    INTEGER,
    NUMBER,
    SPLIT,
    TEXT,
    VIDEO,
    Columns,
    Table,
)

_LISTED: Columns = {
    "genre": (TEXT, "From the list file"),
    "group": (TEXT, "From the list file: clips of one source, which stay on one side of the split"),
    "alias": (TEXT, "The list file's own id for the video, such as MCTS-VCB's index"),
}
VIDEO_INDEX = Table(
    "video_index",
    "a file of the source, or a video that has left it",
    VIDEO | {"batch": (TEXT, "The video's batch")} | SPLIT | {
        "path": (TEXT, "Where the file is; null once the video has left the source"),
        "size": (INTEGER, "Bytes"),
        "stamp": (TEXT, "The file's times and size when it was hashed"),
        "fault": (TEXT, "Why the file could not be hashed"),
        "listed_split": (TEXT, "The split that the list file asks for"),
    } | _LISTED,
)  # fmt: skip
RAW_VIDEOS = Table(
    "raw_videos",
    "a file",
    VIDEO | SPLIT | {
        "path": (TEXT, "Where the file is"),
        "status": (TEXT, "ok, duplicate or quarantined"),
        "reason": (TEXT, "Why the status is not ok"),
        "duration_s": (NUMBER, "Seconds"),
        "width": (INTEGER, "Pixels, as displayed"),
        "height": (INTEGER, "Pixels, as displayed"),
        "corrections": (TEXT, "What it takes to show it as a player does, joined by commas"),
    } | _LISTED,
    by_batch=True,
)  # fmt: skip

TABLES = (VIDEO_INDEX, RAW_VIDEOS)
