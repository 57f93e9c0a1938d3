"""A partition's rows and results, by video."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from shelve import Shelf

import pyarrow as pa

from autocaption_dagster.hashing import digest_rows
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.store.manifest import Entry, Head
from autocaption_dagster.store.tables import Output, Row


class Outputs(Shelf[Output]):
    """Each video's output, held pickled, since as objects a batch's trees take far more room."""

    def __init__(self) -> None:
        super().__init__({})
        self.sizes: dict[str, int] = {}  # How many rows each has.

    def __setitem__(self, video: str, output: Output) -> None:
        super().__setitem__(video, output)
        self.sizes[video] = len(output.rows)


class AllRows:
    """All the outputs' rows in the videos' order, unpickled one video at a time."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs

    def __len__(self) -> int:
        return sum(self._outputs.sizes.values())

    def __iter__(self) -> Iterator[Row]:
        return (row for video in sorted(self._outputs) for row in self._outputs[video].rows)


def by_video(rows: Iterable[Row]) -> defaultdict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["video_id"]].append(row)
    return grouped


def row_finder(table: pa.Table) -> Callable[[str], list[Row]]:
    """As `by_video`, but a video's rows stay in Arrow until they are asked for."""
    spans, start = defaultdict(list), 0
    for video, run in groupby(table["video_id"].to_pylist()):
        size = len(list(run))
        spans[video].append(table.slice(start, size))
        start += size
    return lambda video: [row for span in spans[video] for row in span.to_pylist()]


def entry_of(fingerprint: str, upstream: Entry, output: Output) -> Entry:
    return Entry(
        fingerprint=fingerprint,
        content=digest_rows(output.rows),
        batch=upstream.batch,
        split=upstream.split,
        drops={reason: count for reason, count in output.drops.items() if count},
        quarantined=output.quarantined,
    )


def has_failed(work: Output | Entry | Head) -> bool:
    """Whether `retry` does it again."""
    quarantined = not isinstance(work, Head) and work.quarantined
    return quarantined or any(map(is_failure, work.drops))
