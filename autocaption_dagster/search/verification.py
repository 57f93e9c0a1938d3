"""A key point passes when every verifier answers yes to every one of its questions.

Where the pixels settle it, their measurement is its only verdict.
"""

import asyncio
from collections.abc import Iterable, Sequence
from random import Random

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.measurement import Measurements, measurable, measure, settle
from autocaption_dagster.models.interface import Answer
from autocaption_dagster.roles import Roles, Verifier
from autocaption_dagster.rows import KeyPoint, Verdict
from autocaption_dagster.rules.categoriser import category
from autocaption_dagster.rules.trimming import on_camera_movement
from autocaption_dagster.video.video import Video


async def verify(
    texts: Sequence[str],
    video: Video,
    roles: Roles,
    verifiers: Sequence[Verifier] = (),
    second_opinions: float = 1,
) -> list[KeyPoint]:
    """Puts each text to the benchmark's verifiers, unless others are given.

    Of the texts that the first refuses, the others see only the share `second_opinions`.
    """
    known = await settled(texts, video, roles)
    rest = [text for text in texts if text not in known]
    verifiers = verifiers or roles.verifiers
    asked = iter(await _put_to_models(rest, video, roles, verifiers, second_opinions))
    return [
        KeyPoint.measured(text, known[text]) if text in known else next(asked) for text in texts
    ]


async def settled(texts: Sequence[str], video: Video, roles: Roles) -> dict[str, bool]:
    """The texts that measurement confirms or refutes."""
    if not roles.measures or not any(map(measurable, texts)):
        return {}
    measurements = await measurements_of(video.whole, roles)
    verdicts = {text: settle(text, measurements) for text in texts}
    return {text: verdict for text, verdict in verdicts.items() if verdict is not None}


def needs_measuring(text: str, roles: Roles) -> bool:
    """Whether it tells of a move or a cut of the camera, which verifiers judge at chance."""
    if not roles.measures:
        return False
    return category(text) == "camera" and (measurable(text) or on_camera_movement(text))


async def measurements_of(video: Video, roles: Roles) -> Measurements:
    if not (measurements := roles.measured.get(video)):
        measurements = await asyncio.to_thread(measure, video)
        roles.measured.put(video, measurements)
    return measurements


async def _put_to_models(
    texts: Sequence[str],
    video: Video,
    roles: Roles,
    verifiers: Sequence[Verifier],
    second_opinions: float,
) -> list[KeyPoint]:
    questions = await roles.questioner.questions(texts)
    found, still_open = [], questions
    if second_opinions < 1:
        first, *verifiers = verifiers
        found.append(await _verdicts(first, questions, video, roles))
        still_open = [
            asked if verdict.accepted is not False or _draw(video, text) < second_opinions else None
            for text, asked, verdict in zip(texts, questions, found[0], strict=True)
        ]
    found += await asyncio.gather(*(_verdicts(v, still_open, video, roles) for v in verifiers))
    return [
        KeyPoint(text, asked, verdicts, _all(verdict.accepted for verdict in verdicts))
        for text, asked, *verdicts in zip(texts, questions, *found, strict=True)
    ]


def _draw(video: Video, text: str) -> float:
    return Random(seed_from(video.id, text)).random()


async def _verdicts(
    verifier: Verifier, questions: Sequence[list[str] | None], video: Video, roles: Roles
) -> list[Verdict]:
    """One for each text's questions."""
    distinct = list(dict.fromkeys(question for asked in questions for question in asked or ()))
    worded = [
        roles.prompts.render("verifier", "question", question=q) if verifier.chats else q
        for q in distinct
    ]
    answers = dict(zip(distinct, await verifier.model.answer(video, worded), strict=True))
    return [
        _verdict(verifier, [answers[q] for q in asked] if asked else [Answer(None)])
        for asked in questions
    ]


def _verdict(verifier: Verifier, answers: list[Answer]) -> Verdict:
    accepted = _all(a.yes if a.margin is None else a.margin > verifier.cutoff for a in answers)
    margins = [answer.margin for answer in answers if answer.margin is not None]
    return Verdict(verifier.name, accepted, min(margins, default=None), verifier.cutoff)


def _all(answers: Iterable[bool | None]) -> bool | None:
    """One no settles it. Short of that, one unknown leaves it unknown."""
    given = set(answers)
    if False in given:
        return False
    return None if None in given else True
