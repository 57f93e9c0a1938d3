"""Skip what is done, work on each other video, quarantine the bad ones, and count."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.hashing import digest_rows
from autocaption_dagster.progress import progress
from autocaption_dagster.store.manifest import Entry, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row

Work = Callable[[str], Awaitable[Output]]


def by_video(rows: Iterable[Row]) -> defaultdict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["video_id"]].append(row)
    return grouped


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
) -> dict[str, Output]:
    """Each video's output. One is saved as it ends, so a killed run loses only those in hand."""
    outputs, waiting = _committed(store, partition, fingerprints), store.waiting(partition)
    outputs |= {v: store.saved(partition, f) for v, f in fingerprints.items() if f in waiting}
    left = [v for v in fingerprints if v not in outputs or (retry and outputs[v].quarantined)]
    queue = iter(left)

    async def worker() -> None:
        for video in queue:
            try:
                outputs[video] = await work(video)
            except BadVideo as fault:
                outputs[video] = Output([], {str(fault): 1}, quarantined=True)
            store.save(partition, fingerprints[video], outputs[video])
            advance()

    with progress(str(partition), len(left)) as advance:
        workers = [asyncio.create_task(worker()) for _ in range(at_once)]
        try:
            await asyncio.gather(*workers)
        finally:
            for task in workers:
                task.cancel()
    return outputs


def _committed(
    store: Store, partition: Partition, fingerprints: dict[str, str]
) -> dict[str, Output]:
    """Work that any version of the batch holds, at any threshold.

    So a video that returns costs nothing, and neither does a setting that is put back.
    """
    outputs: dict[str, Output] = {}
    for manifest in store.history(partition):
        usable = {
            video: entry
            for video, entry in manifest.videos.items()
            if entry.fingerprint == fingerprints.get(video)
            # An older version may hold a failure that a retry has since put right, or the reverse.
            and (video not in outputs or outputs[video].quarantined > entry.quarantined)
        }
        rows = by_video(store.rows(manifest) if usable else [])
        outputs |= {v: Output(rows[v], e.drops, e.quarantined) for v, e in usable.items()}
        if sum(not output.quarantined for output in outputs.values()) == len(fingerprints):
            break
    return outputs
