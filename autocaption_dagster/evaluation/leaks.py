"""The `test` videos whose family is in `train` too, which no score may count."""

from collections.abc import Iterable, Iterator

from autocaption_dagster.evaluation.audit import finding
from autocaption_dagster.store.tables import Row


def leaked(files: Iterable[Row]) -> set[str]:
    """From rows of `raw_videos`. A video that is filtered or quarantined had no score to lose."""
    return {file["video_id"] for file in files if file["leaked"] and file["status"] == "ok"}


def leaks(files: Iterable[Row]) -> Iterator[Row]:
    if count := len(leaked(files)):
        text = f"Test videos left out of every score, since their family is in train too: {count}."
        yield finding("leaks", None, text, True, count=count)
