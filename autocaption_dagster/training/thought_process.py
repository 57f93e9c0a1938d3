"""AutoCaption's training data: a caption, after the chain of observations that led to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from autocaption_dagster.models.interface import Answer, Model, Reply, Request
from autocaption_dagster.prompts import Prompts
from autocaption_dagster.protocols import failure
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import BenchmarkPoint, Kept, SftCaption
from autocaption_dagster.settings import Settings
from autocaption_dagster.video.video import Video

_MARK = "Caption:"
_ROOM = 3  # A reply may be this many times as long as a caption: the rest is its observations.


async def thought_process(
    video: Video, points: list[BenchmarkPoint], roles: Roles, settings: Settings
) -> Kept[SftCaption]:
    """Writes up one video's key points, which come in the order that the search found them."""
    if not points:
        return Kept([], {"no key points": 1})
    words, kept, spent = settings.reflection.sampling.words, [], 0
    for point in points:
        spent += len(point.text.split())
        if spent <= (_ROOM - 1) * words:
            kept.append(point)
    caption = await roles.refiner.write_up([p.text for p in kept], words) if kept else None
    if caption is None:
        return Kept([], {failure("refiner"): 1})
    seen = [
        f"{category.capitalize()}: {' '.join(p.text for p in kept if p.category == category)}"
        for category in dict.fromkeys(point.category for point in kept)
    ]
    asked = first_prompt("detailed", roles.prompts, settings).text
    written = SftCaption(
        video_id=video.id,
        prompt=roles.prompts.render("writer", "thinking", prompt=asked),
        response="\n".join([*seen, f"{_MARK} {caption}"]),
        caption=caption,
        key_points=len(kept),
    )
    return Kept([written], {"key point past the length limit": len(points) - len(kept)})


@dataclass(frozen=True)
class Thinking:
    """A model that was trained on these. It is asked to observe first, and gives only a caption."""

    model: Model
    prompts: Prompts

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        replies = await self.model.generate(video, [*map(self._asked, requests)])
        return [replace(reply, text=reply.text.split(_MARK, 1)[-1].strip()) for reply in replies]

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        return await self.model.answer(video, questions)

    def _asked(self, request: Request) -> Request:
        longer = {"max_tokens": _ROOM * request.sampling.max_tokens}
        prompt = self.prompts.render("writer", "thinking", prompt=request.prompt)
        return replace(request, prompt=prompt, sampling=request.sampling.model_copy(update=longer))
