"""Work on each video, save its result, and quarantine the bad ones."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from itertools import islice

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.models.attempts import TALLY, Tally
from autocaption_dagster.models.cache import OWNER
from autocaption_dagster.models.interface import RoleFailed
from autocaption_dagster.models.parallel import in_parallel
from autocaption_dagster.pipeline.failures import Failures
from autocaption_dagster.pipeline.outputs import Outputs
from autocaption_dagster.pipeline.stored import StoredWork
from autocaption_dagster.progress import progress
from autocaption_dagster.store.tables import Output

Work = Callable[[str], Awaitable[Output]]
Prepare = Callable[[str], Awaitable[None]]
_AHEAD = 2


async def run_videos(
    stored: StoredWork,
    left: dict[str, str],
    work: Work,
    outputs: Outputs,
    at_once: int,
    failures: Failures,
) -> None:
    """Adds to `outputs` the work on each video in `left`, which has their fingerprints.

    An output is saved as it ends, so a killed run loses only those in hand.
    """

    async def run(video: str) -> None:
        failures.begun += 1
        outputs[video], failed = await _outcome(work, video)
        failures.add(video, failed)
        if not failed:
            stored.save(left[video], outputs[video])
        advance()

    with progress(str(stored.partition), len(left)) as advance:
        await in_parallel(run, left, at_once)
    failures.stop_if_most()
    for video in failures.videos:
        stored.save(left[video], outputs[video])


def preparing_ahead(prepare: Prepare, work: Work, videos: Iterable[str]) -> Work:
    """`work` for videos that come one at a time, in order. The next are prepared meanwhile."""
    waiting, begun = iter(videos), dict[str, asyncio.Task[None]]()

    async def quietly(video: str) -> None:
        OWNER.set(video)
        with suppress(Exception):  # The video's own work will meet the fault, in its turn.
            await prepare(video)

    async def prepared(video: str) -> Output:
        for each in islice(waiting, 1 + _AHEAD - len(begun)):
            begun[each] = asyncio.create_task(quietly(each))
        await asyncio.sleep(0)  # Lets them start, since a model in this process never yields.
        await begun.pop(video)
        return await work(video)

    return prepared


async def _outcome(work: Work, video: str) -> tuple[Output, RoleFailed | None]:
    """The video's output, and the failure of any role that gave mostly nothing for it."""
    TALLY.set(tally := Tally())
    try:
        return await work(video), tally.mostly_failed()
    except BadVideo as fault:
        output = Output([], {str(fault): 1}, quarantined=True)
        return output, fault if isinstance(fault, RoleFailed) else None
