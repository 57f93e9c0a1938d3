"""Skip what is done, work on each other video, quarantine the bad ones, and count."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import groupby
from shelve import Shelf

import pyarrow as pa

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.hashing import digest_rows
from autocaption_dagster.models.attempts import TALLY, Tally
from autocaption_dagster.models.interface import RoleFailed
from autocaption_dagster.pipeline.failures import Failures
from autocaption_dagster.progress import progress
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.store.manifest import Entry, Head, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row

Work = Callable[[str], Awaitable[Output]]


class Outputs(Shelf[Output]):
    """By video. They are held pickled, since as objects a batch's trees take far more room."""

    def __init__(self) -> None:
        super().__init__({})


class AllRows:
    """In the videos' order, and unpickled one video at a time."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs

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
    for video, own in groupby(table["video_id"].to_pylist()):
        spans[video].append(table.slice(start, size := len(list(own))))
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


async def run_videos(
    store: Store,
    partition: Partition,
    fingerprints: dict[str, str],
    work: Work,
    at_once: int,
    retry: bool,
    failures: Failures,
) -> Outputs:
    """Each video's output. One is saved as it ends, so a killed run loses only those in hand."""
    outputs, waiting = (
        _committed(store, partition, fingerprints),
        store.work.fingerprints(partition),
    )
    outputs.update(
        (v, store.work.load(partition, f)) for v, f in fingerprints.items() if f in waiting
    )
    left = [v for v in fingerprints if v not in outputs or (retry and has_failed(outputs[v]))]
    queue = iter(left)

    async def worker() -> None:
        for video in queue:
            failures.begun += 1
            outputs[video], failed = await _outcome(work, video)
            failures.add(video, failed)
            if not failed:
                store.work.save(partition, fingerprints[video], outputs[video])
            advance()

    with progress(str(partition), len(left)) as advance:
        workers = [asyncio.create_task(worker()) for _ in range(at_once)]
        try:
            await asyncio.gather(*workers)
        finally:
            for task in workers:
                task.cancel()
    failures.stop_if_most()
    for video in failures.videos:
        store.work.save(partition, fingerprints[video], outputs[video])
    return outputs


def has_failed(work: Output | Entry | Head) -> bool:
    """Whether `retry` does it again."""
    quarantined = not isinstance(work, Head) and work.quarantined
    return quarantined or any(map(is_failure, work.drops))


async def _outcome(work: Work, video: str) -> tuple[Output, RoleFailed | None]:
    """With the failure of a role that gave mostly nothing for this video."""
    TALLY.set(tally := Tally())
    try:
        return await work(video), tally.mostly_failed()
    except BadVideo as fault:
        output = Output([], {str(fault): 1}, quarantined=True)
        return output, fault if isinstance(fault, RoleFailed) else None


def _committed(store: Store, partition: Partition, fingerprints: dict[str, str]) -> Outputs:
    """Work that any version of the batch holds, at any threshold.

    So a video that returns costs nothing, and neither does a setting that is put back.
    """
    outputs, whole = Outputs(), set[str]()
    for manifest in store.history(partition):
        usable = {
            video: entry
            for video, entry in manifest.videos.items()
            if entry.fingerprint == fingerprints.get(video)
            # An older version may hold a failure that a retry has since put right, or the reverse.
            and (video not in outputs or not (video in whole or has_failed(entry)))
        }
        if usable:
            rows = row_finder(store.read_stage_columns(manifest))
            outputs.update((v, Output(rows(v), e.drops, e.quarantined)) for v, e in usable.items())
        whole.update(video for video, entry in usable.items() if not has_failed(entry))
        if len(whole) == len(fingerprints):
            break
    return outputs
