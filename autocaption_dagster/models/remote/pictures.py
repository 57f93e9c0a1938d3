"""A video's frames as a server takes them."""

import asyncio
import base64
import io
import os
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from autocaption_dagster.hashing import digest
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video


@dataclass(frozen=True)
class Pictures:
    jpegs: list[str]  # In base64.
    timing: dict[str, Any]
    name: str  # From the content, so a server that keeps pictures by name keeps the right ones.

    @classmethod
    def of(cls, video: Video, *view: Any) -> Pictures:
        jpegs, frames = [], video.frames(*view)
        for image in frames.images:
            image.save(buffer := io.BytesIO(), "JPEG", quality=90)
            jpegs.append(base64.b64encode(buffer.getvalue()).decode())
        return cls(jpegs, frames.timing, digest(jpegs, frames.timing))


class FrameCache:
    """Makes each view of a video once, in a thread, so that other videos' requests go on."""

    def __init__(self, size: int) -> None:
        turns = asyncio.Semaphore(os.cpu_count() or 1)  # More would only delay the first.

        async def make(video: Video, *view: Any) -> Pictures:
            async with turns:
                return await asyncio.to_thread(Pictures.of, video, *view)

        def start(video: Video, *view: Any) -> asyncio.Task[Pictures]:
            return asyncio.create_task(make(video, *view))

        self._making = lru_cache(size)(start)

    async def pictures(self, video: Video, model: ModelSettings) -> Pictures:
        return await asyncio.shield(self._making(video, model.frames, model.pixels, model.reader))

    def clear(self) -> None:
        self._making.cache_clear()
