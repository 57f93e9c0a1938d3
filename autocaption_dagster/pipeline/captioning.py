"""Captions files that are no part of the tables."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.models.cache import OWNER
from autocaption_dagster.models.interface import Model, Reply
from autocaption_dagster.models.parallel import in_parallel
from autocaption_dagster.pipeline.captioner import Captioner
from autocaption_dagster.protocols import Prompt
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.reflection.variants import caption_by, caption_once
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import Row
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.reflection import Variant
from autocaption_dagster.video.video import Video


@dataclass(frozen=True)
class Asking:
    dimension: str
    variant: Variant
    prompt: str | None  # In place of the dimension's.

    async def reply(self, video: Video, model: Model, roles: Roles, settings: Settings) -> Reply:
        if self.prompt is None:
            return await caption_by(self.variant, video, self.dimension, model, roles, settings)
        prompt = Prompt("initial", self.prompt)
        return await caption_once(prompt, video, self.dimension, model, settings)


async def caption_files(
    files: Sequence[Path],
    asking: Asking,
    captioner: Captioner,
    roles: Roles,
    settings: Settings,
    write: Callable[[Row], None],
) -> None:
    """Each file's row is written in the files' order, as soon as those before it are."""
    first_prompt(asking.dimension, roles.prompts, settings)  # It refuses an unknown dimension.
    opening = asyncio.Semaphore(os.process_cpu_count() or 1)
    ready: dict[int, Row] = {}
    written = 0

    async def outcome(path: Path) -> Row:
        try:
            if not path.is_file():
                raise BadVideo("it is not a file")
            async with opening:
                video = await asyncio.to_thread(Video.within_limits, path, settings.limits)
            OWNER.set(video.id)
            reply = await asking.reply(video, captioner.model, roles, settings)
        except (BadVideo, PermissionError) as fault:
            return {"caption": None, "error": str(fault)}
        return {"caption": reply.text, "cut": reply.cut}

    async def work(place: int) -> None:
        nonlocal written
        ready[place] = {"video": str(files[place])} | await outcome(files[place])
        while written in ready:
            write(ready.pop(written))
            written += 1

    await in_parallel(work, range(len(files)), captioner.videos_at_once)
