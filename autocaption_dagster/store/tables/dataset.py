"""The table of the captioned dataset."""

from autocaption_dagster.store.tables.table import FLAG, TEXT, VIDEO, Table

DATASET_CAPTIONS = Table(
    "dataset_captions",
    "a usable video's caption in one dimension",
    VIDEO | {
        "dimension": (TEXT, "What the caption is about"),
        "caption": (TEXT, "Null if the model gave no usable reply"),
        "cut": (FLAG, "It ran into the token limit"),
        "model": (TEXT, "The model and revision that wrote it, and any adapter"),
        "prompt": (TEXT, "The dimension's prompt"),
    },
    by_batch=True,
)  # fmt: skip

TABLES = (DATASET_CAPTIONS,)
