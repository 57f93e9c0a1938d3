"""A key point passes when every verifier answers yes to every one of its questions."""

import asyncio
from collections.abc import Iterable, Sequence

from autocaption_dagster.models.interface import Answer
from autocaption_dagster.roles import Roles, Verifier
from autocaption_dagster.rows import KeyPoint, Verdict
from autocaption_dagster.search.stillness import measure
from autocaption_dagster.video.video import Video


async def verify(
    texts: Sequence[str], video: Video, roles: Roles, verifiers: Sequence[Verifier] = ()
) -> list[KeyPoint]:
    """Puts each text to the benchmark's verifiers, unless others are given."""
    verifiers = verifiers or roles.verifiers
    questions = await roles.questioner.questions(texts)
    distinct = list(dict.fromkeys(question for asked in questions for question in asked or ()))
    answers = await asyncio.gather(*(_ask(v, distinct, video, roles) for v in verifiers))
    points = []
    for text, asked in zip(texts, questions, strict=True):
        verdicts = []
        for verifier, answered in zip(verifiers, answers, strict=True):
            measured = measure(text, video) if verifier.measures_stillness else None
            given = (
                [answered[q] for q in asked] if asked and measured is None else [Answer(measured)]
            )
            verdicts.append(_verdict(verifier, given))
        points.append(KeyPoint(text, asked, verdicts, _all(v.accepted for v in verdicts)))
    return points


async def _ask(
    verifier: Verifier, questions: list[str], video: Video, roles: Roles
) -> dict[str, Answer]:
    worded = [roles.prompts.render("verifier", "question", question=q) for q in questions]
    return dict(zip(questions, await verifier.model.answer(video, worded), strict=True))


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
