"""One video's caption: in one pass, or by one of VDC-Agent's two test-time variants."""

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.models.interface import Model, Reply
from autocaption_dagster.protocols import Prompt, failure
from autocaption_dagster.reflection.dimensions import first_prompt, principles_of
from autocaption_dagster.reflection.self_scorer import SelfScorer
from autocaption_dagster.reflection.trajectory import caption, trajectories
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.reflection import Variant
from autocaption_dagster.video.video import Video


async def caption_by(
    variant: Variant, video: Video, dimension: str, model: Model, roles: Roles, settings: Settings
) -> Reply:
    if variant == "reflection":
        return await _best_of_a_trajectory(video, dimension, roles, settings)
    prompt = first_prompt(dimension, roles.prompts, settings)
    if variant == "principles":
        principles = principles_of(dimension, roles.prompts, settings)
        text = roles.prompts.render("variants", "principles", ask=prompt.text, rules=principles)
        prompt = Prompt("initial", text)
    return await caption_once(prompt, video, dimension, model, settings)


async def caption_once(
    prompt: Prompt, video: Video, dimension: str, model: Model, settings: Settings
) -> Reply:
    if reply := (await caption(video, {dimension: prompt}, 0, model, settings))[dimension]:
        return reply
    raise BadVideo(failure("captioner"))


async def _best_of_a_trajectory(
    video: Video, dimension: str, roles: Roles, settings: Settings
) -> Reply:
    """A new video has no key points, so the captioner grades itself."""
    self_scored = settings.model_copy(
        update={"roles": settings.roles.model_copy(update={"scorer": "self"})}
    )
    scorer = SelfScorer(video, roles, settings)
    rounds = (await trajectories(video, [dimension], roles, scorer, self_scored))[dimension]
    best = max(rounds, key=lambda round_: round_.rank)
    if best.caption is None or best.failed == "scorer":
        raise BadVideo(failure(best.failed or "captioner"))
    return Reply(best.caption, best.cut, 0, 0)
