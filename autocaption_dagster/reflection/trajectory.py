"""Caption, score, rewrite the prompt, and caption afresh (VDC-Agent, arXiv 2511.19436)."""

import asyncio
from collections.abc import Sequence

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.models.asking import ask_text
from autocaption_dagster.models.interface import Model, Reply, Request
from autocaption_dagster.protocols import UNSCORED, Assessment, Prompt, Round, Scorer
from autocaption_dagster.reflection.dimensions import first_prompt
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.video.video import Video

_CUT = Assessment(None, "The caption ran into the length limit. Make it shorter.", too_long=True)


async def trajectories(
    video: Video, dimensions: Sequence[str], roles: Roles, scorer: Scorer, settings: Settings
) -> dict[str, list[Round]]:
    """Each dimension has a trajectory. They advance together, so that each step is one batch."""
    rounds: dict[str, list[Round]] = {dimension: [] for dimension in dimensions}
    prompts = {d: first_prompt(d, roles.prompts, settings) for d in dimensions}
    for step in range(settings.reflection.revisions + 1 - mends(settings)):
        if step:
            going = [d for d in prompts if _goes_on(rounds[d][-1], settings.stop_score)]
            edits = await asyncio.gather(*(next_prompt(rounds[d], roles) for d in going))
            prompts = {d: edit for d, edit in zip(going, edits, strict=True) if edit}
        captions = await caption(video, prompts, step, roles.revised_captioner, settings)
        scores = await scorer.score({d: c.text for d, c in captions.items() if c and not c.cut})
        for dimension, prompt in prompts.items():
            rounds[dimension].append(_round(prompt, captions[dimension], scores.get(dimension)))
    return rounds


def mends(settings: Settings) -> bool:
    """Whether the last revision is left to `mending`."""
    reflection = settings.reflection
    return reflection.write_up and reflection.revisions > 0 and settings.roles.scorer == "grounded"


async def caption(
    video: Video, prompts: dict[str, Prompt], step: int, captioner: Model, settings: Settings
) -> dict[str, Reply | None]:
    requests = [
        Request(
            prompt.text, settings.reflection.sampling, seed_from(settings.seed, video.id, d, step)
        )
        for d, prompt in prompts.items()
    ]
    return dict(zip(prompts, await ask_text(captioner, video, requests), strict=True))


async def next_prompt(rounds: list[Round], roles: Roles) -> Prompt | None:
    fell = len(rounds) > 1 and rounds[-1].rank < rounds[-2].rank
    prompt = await (roles.reflector.reflect(rounds) if fell else roles.refiner.refine(rounds))
    if prompt is None:
        rounds[-1].failed = "reflector" if fell else "refiner"
    return prompt


def _round(prompt: Prompt, reply: Reply | None, assessment: Assessment | None) -> Round:
    if reply is None:
        return Round(prompt, None, False, UNSCORED, "captioner")
    if reply.cut:
        return Round(prompt, reply.text, True, _CUT)
    return Round(
        prompt, reply.text, False, assessment or UNSCORED, None if assessment else "scorer"
    )


def _goes_on(last: Round, stop_score: float) -> bool:
    return not last.failed and last.rank < stop_score
