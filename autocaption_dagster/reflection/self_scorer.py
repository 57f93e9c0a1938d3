"""The `self` scorer: the captioner grades its own caption against principles."""

from dataclasses import dataclass

from pydantic import Field

from autocaption_dagster.models.asking import Typed, ask_typed
from autocaption_dagster.protocols import Assessment
from autocaption_dagster.reflection.dimensions import principles_of
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.video.video import Video


class _Grade(Typed):
    suggestion: str
    score: int = Field(ge=0, le=100)


@dataclass(frozen=True)
class SelfScorer:
    video: Video
    roles: Roles
    settings: Settings

    async def score(self, captions: dict[str, str]) -> dict[str, Assessment | None]:
        prompts, seed = self.roles.prompts, self.settings.seed
        principles = {name: principles_of(name, prompts, self.settings) for name in captions}
        asked = [
            prompts.render("scorer", "self", principles=principles[dimension], caption=caption)
            for dimension, caption in captions.items()
        ]
        grades = await ask_typed(self.roles.grader, self.video, asked, _Grade, seed, 256)
        return {
            dimension: Assessment(float(grade.score), grade.suggestion) if grade else None
            for dimension, grade in zip(captions, grades, strict=True)
        }
