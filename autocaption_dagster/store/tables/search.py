"""The tables of the search, and the benchmark."""

import pyarrow as pa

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

VERDICTS = pa.list_(
    pa.struct({"verifier": TEXT, "accepted": FLAG, "margin": NUMBER, "cutoff": NUMBER})
)
_POINTS = pa.list_(
    pa.struct({"text": TEXT, "questions": pa.list_(TEXT), "verdicts": VERDICTS, "passed": FLAG})
)
_SPAN: Columns = {
    "start_s": (NUMBER, "When it begins, in seconds; null for the whole video"),
    "end_s": (NUMBER, "When it ends"),
}
_ORIGIN: Columns = {
    "origin": (TEXT, "search, measured (by pixels), seed (a list file's caption) or person")
} | _SPAN

MCTS_TREES = Table(
    "mcts_trees",
    "a node of a video's search tree",
    VIDEO | {
        "node_id": (INTEGER, "From 0, the root, in the order that nodes were made"),
        "parent_id": (INTEGER, "Null at the root"),
        "action": (TEXT, "root, an action, seed, category, checklist, name, shot, track, measured"),
        "detail": (TEXT, "The thing that a detail or track node describes, or a name node's name"),
        "text": (TEXT, "The description"),
        "mc": (NUMBER, "The share of its key points that passed; 0 with none, null on failure"),
        "sm": (NUMBER, "Mean similarity to the earlier descriptions on its path; 0 if none"),
        "q": (NUMBER, "alpha^(1-mc) · beta^sm at a leaf; elsewhere the mean of the children's"),
        "visits": (INTEGER, "Expansions at or below this node"),
        "key_points": (_POINTS, "Each with its questions and every verifier's verdict"),
        "failed": (TEXT, "The role whose replies could not be used"),
    } | _SPAN,
    by_batch=True,
)  # fmt: skip
VERIFIED_KEY_POINTS = Table(
    "verified_key_points",
    "a candidate key point",
    VIDEO | {
        "key_point_id": (TEXT, "The hash of the video and the text"),
        "node_id": (INTEGER, "The first node that stated it"),
        "overall": (FLAG, "Whether an overall node stated it"),
        "mentions": (INTEGER, "How many nodes stated it"),
        "text": (TEXT, "One fact, as it was verified"),
        "category": (TEXT, "appearance, action, environment, object, camera, or one of your own"),
        "verdicts": (VERDICTS, "For each verifier; the margin is its lowest over the questions"),
        "passed": (FLAG, "Every verifier accepted it and the filter kept it; null on failure"),
        "reason": (TEXT, "Why it did not pass"),
        "level": (NUMBER, "Its highest similarity to an earlier passed point; 0 for the first"),
        "twin_id": (TEXT, "That earlier point"),
    } | _ORIGIN,
    by_batch=True,
)  # fmt: skip
BENCHMARK = Table(
    "benchmark",
    "a key point kept at a threshold",
    VIDEO | SPLIT | {
        name: VERIFIED_KEY_POINTS.stage_columns[name]
        for name in ("key_point_id", "text", "category")
    } | {
        "overall": (FLAG, "Whether an overall node stated it, or a twin that it displaced"),
        "clearance": (NUMBER, "The least by which it clears a cut-off; null with no margin"),
    } | _ORIGIN,
    by_batch=True,
    by_threshold=True,
)  # fmt: skip

TABLES = (MCTS_TREES, VERIFIED_KEY_POINTS, BENCHMARK)
