"""The tables of the source's files."""

from autocaption_dagster.store.tables.table import (
    FLAG,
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
CLIP: Columns = {
    "start_s": (NUMBER, "Where a clip starts in its file; null for a whole file"),
    "end_s": (NUMBER, "Where it ends"),
    "file_id": (TEXT, "The hash of the file that a clip is a span of"),
}
FAMILY: Columns = {
    "family": (TEXT, "Shared by a group and all near-copies: the group's name, or a video's id"),
    "copy_set": (TEXT, "Shared by near-copies: the id of one of them"),
    "leaked": (FLAG, "It is a test video whose family is in train too, so it is not scored"),
}
MEASURED: Columns = {
    "duration_s": (NUMBER, "Seconds"),
    "width": (INTEGER, "Pixels, as displayed"),
    "height": (INTEGER, "Pixels, as displayed"),
    "corrections": (TEXT, "What it takes to show it as a player does, joined by commas"),
    "contrast": (NUMBER, "From darkest to brightest in any one frame's thumbnail, from 0 to 1"),
    "motion": (NUMBER, "The mean share of the picture that changes from one sample to the next"),
    "bars": (NUMBER, "The share of the frame that is bars about the picture"),
}
VIDEO_INDEX = Table(
    "video_index",
    "a file of the source, a clip of one, or a video that has left it",
    VIDEO | {"batch": (TEXT, "The video's batch")} | SPLIT | {
        "path": (TEXT, "Where the file is; null once the video has left the source"),
        "size": (INTEGER, "Bytes"),
        "stamp": (TEXT, "The file's times and size when it was hashed"),
        "fault": (TEXT, "Why the file could not be hashed"),
        "listed_split": (TEXT, "The split that the list file asks for"),
        "caption": (TEXT, "From the list file; a clip has none, since it describes the whole file"),
        "partial": (FLAG, "The run's limit left out later clips of the file"),
        "refusal": (TEXT, "Why the video could not be decoded"),
        "better_copy": (TEXT, "With filters.best_copy, the file that is searched in its place"),
    } | _LISTED | FAMILY | MEASURED | CLIP,
)  # fmt: skip
RAW_VIDEOS = Table(
    "raw_videos",
    "a file, or a clip of a long one",
    VIDEO | SPLIT | {
        "path": (TEXT, "Where the file is"),
        "status": (TEXT, "ok, duplicate, filtered or quarantined"),
        "reason": (TEXT, "Why the status is not ok"),
    } | MEASURED | _LISTED | FAMILY | CLIP,
    by_batch=True,
)  # fmt: skip

TABLES = (VIDEO_INDEX, RAW_VIDEOS)
