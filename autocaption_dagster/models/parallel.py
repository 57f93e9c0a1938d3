"""Work on several videos at once, so that a server always has requests."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable


async def in_parallel[Item](
    work: Callable[[Item], Awaitable[None]], items: Iterable[Item], at_once: int
) -> None:
    """The first error stops the rest, and is raised as it is."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    workers = [asyncio.create_task(worker()) for _ in range(at_once)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
