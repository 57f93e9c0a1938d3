"""MCTS-VCB's two judgements: points against the caption, and its statements against the points."""

import asyncio
import re
from collections.abc import Sequence

from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import ReferencePoint
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.store.tables import Row

_LEAST_KEPT = 0.5  # Of a sentence's words, for its statements to stand for it.


async def judge_caption(
    caption: str | None, points: Sequence[ReferencePoint], roles: Roles
) -> list[Row]:
    """A row for each point, and for each statement. A missing caption covers no point."""
    judge, references = roles.leaderboard_judge, [point.text for point in _in_order(points)]
    said = distinct_sentences(caption or "")
    extracted = await roles.extractor.facts("\n".join(said)) if said else []
    sources = with_sources(extracted or [], said)
    statements = list(sources)
    recall, supported, labels = await asyncio.gather(
        recall_rows(said, points, roles),
        judge.entailed(references, [] if extracted is None else statements),
        roles.categoriser.label(statements),
    )
    if extracted is None:
        supported = [None] * len(statements)
    precision = [
        {"side": "precision", "entailed": entailed, "text": text, "sentence": sources[text]}
        | {"category": label and label.category}
        for text, label, entailed in zip(statements, labels, supported, strict=True)
    ]
    return recall + precision


async def recall_rows(
    said: Sequence[str], points: Sequence[ReferencePoint], roles: Roles
) -> list[Row]:
    points = _in_order(points)
    covered = await roles.leaderboard_judge.entailed(said, [point.text for point in points])
    return [_recall(point, entailed) for point, entailed in zip(points, covered, strict=True)]


def _in_order(points: Sequence[ReferencePoint]) -> list[ReferencePoint]:
    """Their order can sway a judge. This is a frozen benchmark's, so it scores as the live one."""
    return sorted(points, key=lambda point: point.key_point_id or "")


def no_judgement(points: Sequence[ReferencePoint]) -> list[Row]:
    """The rows of a caption that could not be judged."""
    return [_recall(point, None) for point in points]


def _recall(point: ReferencePoint, entailed: bool | None) -> Row:
    judged = {"key_point_id": point.key_point_id, "text": point.text, "category": point.category}
    return {"side": "recall", "entailed": entailed} | judged


def distinct_sentences(text: str) -> list[str]:
    """Saying a thing twice earns nothing, and costs nothing."""
    return list(dict.fromkeys(sentences(text)))


def with_sources(statements: Sequence[str], said: Sequence[str]) -> dict[str, str]:
    """Each statement and the sentence that it comes from.

    A sentence that the extractor mostly left out is a statement itself. It can earn recall, so it
    must answer for its precision, whether it hid behind "perhaps" or asked to be skipped.
    """
    words = {text: _stems(text) for text in (*statements, *said)}
    kept = set().union(*(words[statement] for statement in statements))

    def source(statement: str) -> str:
        return max(said, key=lambda sentence: len(words[sentence] & words[statement]))

    skipped = [s for s in said if len(words[s] & kept) < _LEAST_KEPT * len(words[s])]
    return {statement: source(statement) for statement in statements} | {s: s for s in skipped}


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{3,}", text.lower())} - _EMPTY


_EMPTY = {"the", "and", "are", "with", "this", "ther", "vide", "scen", "show", "its"}
