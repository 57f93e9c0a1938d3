"""The logs of people's reviews."""

import pyarrow as pa

from autocaption_dagster.store.tables.table import FLAG, NUMBER, TEXT

REVIEWS = "reviews"  # A point's last row counts.
REVIEW_DRAWS = "review_draws"  # The points that each `review --draw` chose.
LOGS = {
    REVIEWS: pa.schema(
        dict.fromkeys(["key_point_id", "video_id", "text"], TEXT)
        | {"accepted": FLAG, "reviewed": pa.timestamp("us")}
        | dict.fromkeys(["correction", "category", "origin"], TEXT)
        | dict.fromkeys(["level", "start_s", "end_s"], NUMBER)
    ),
    REVIEW_DRAWS: pa.schema(
        dict.fromkeys(["draw", "key_point_id", "video_id"], TEXT)
        | {"threshold": NUMBER, "at_random": FLAG, "asked": FLAG}
    ),
}
