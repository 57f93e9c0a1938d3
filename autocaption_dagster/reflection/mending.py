"""The last revision, for captioners that hardly follow a prompt: their first caption, mended.

It loses what is refuted or only guessed, and gains key points where the prompt leaves room. The two
then differ only where the evidence does, so their pair teaches that and not a style.
"""

import asyncio
from collections.abc import Sequence
from itertools import takewhile

from autocaption_dagster.protocols import UNSCORED, Prompt, Round
from autocaption_dagster.reflection.dimensions import (
    ON_ONE_THING,
    TOLD_BY_POINTS,
    asks_about_the_camera,
)
from autocaption_dagster.reflection.grounded import GroundedScorer
from autocaption_dagster.roles import Roles
from autocaption_dagster.rules.asked import sentences_asked
from autocaption_dagster.rules.categoriser import category
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.rules.trimming import leans_on_the_last, on_camera_movement, trims
from autocaption_dagster.rules.writer import is_travel, without_strangers

_REASONING = "Mend the caption: cut what is refuted or guessed, and add what it missed."


async def add_mended(trajectories: dict[str, list[Round]], scorer: GroundedScorer) -> None:
    """Ends each trajectory with a mended caption, unless its first passed or a role failed."""
    going = {
        dimension: rounds
        for dimension, rounds in trajectories.items()
        if not rounds[-1].failed and rounds[0].rank < scorer.settings.stop_score
    }
    mended = await asyncio.gather(*(_mend(d, rounds, scorer) for d, rounds in going.items()))
    last = dict(zip(going, mended, strict=True))
    scores = await scorer.score({d: round_.caption for d, round_ in last.items() if round_.caption})
    for dimension, assessment in scores.items():
        last[dimension].assessment = assessment or UNSCORED
        last[dimension].failed = None if assessment else "scorer"
    for dimension, rounds in going.items():
        rounds.append(last[dimension])


async def _mend(dimension: str, rounds: Sequence[Round], scorer: GroundedScorer) -> Round:
    """If nothing of the first caption is sound, it starts from the best of the others."""
    first, best = rounds[0], max(rounds, key=lambda round_: round_.rank)
    roles, asked = scorer.roles, first.prompt.text
    length = sentences_asked(asked)
    points = scorer.points(dimension, surely=True)
    if not asks_about_the_camera(dimension, scorer.settings):  # Or every caption would guess at it.
        points = [point for point in points if category(point) != "camera"]
    sound = await _sound(first, dimension, scorer) or await _sound(best, dimension, scorer)
    kept = sound[:length]
    if dimension in ON_ONE_THING:
        points = without_strangers([p for p in points if not p.startswith("There ")], kept)
    facts = await _missing(points, kept, roles)
    if any(map(on_camera_movement, facts)):  # What the caption says of it is then a rival.
        kept = list(takewhile(lambda sentence: not on_camera_movement(sentence), kept))
        facts = await _missing(points, kept, roles)
    if len(kept) == length and length > 1 and any(map(is_travel, facts)):
        kept = kept[:-1]  # What happens is worth more than a caption's last thought.
        facts = await _missing(points, kept, roles)
    text = roles.prompts.render("refiner", "write_up", original=asked, facts=facts)
    prompt = Prompt("refine", text, _REASONING, facts, write_up=True)
    if not kept and not (facts and dimension in TOLD_BY_POINTS):
        return Round(prompt, None, False, UNSCORED)
    words = scorer.settings.reflection.sampling.words
    caption = await roles.refiner.write_up(facts, words, length, kept)
    return Round(prompt, caption, False, UNSCORED, None if caption else "refiner")


async def _missing(points: list[str], said: list[str], roles: Roles) -> tuple[str, ...]:
    stated = await roles.judge.entailed(said, points)
    return tuple(point for point, known in zip(points, stated, strict=True) if known is False)


async def _sound(round_: Round, dimension: str, scorer: GroundedScorer) -> list[str]:
    """Of each sentence, the longest beginning that the evidence lets stand."""
    written = sentences(round_.caption or "")[: -1 if round_.cut else None]
    options = [trims(sentence) for sentence in written]
    unsound = await scorer.unsound([option for each in options for option in each], dimension)
    kept: list[str] = []
    follows = False
    for sentence, each in zip(written, options, strict=True):
        sound = [option for option in each if option not in unsound]
        follows = bool(sound) and (follows or not leans_on_the_last(sentence))
        if follows:
            kept.append(sound[0])
    return kept
