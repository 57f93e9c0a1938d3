"""VDCscore (arXiv 2410.03051): answer questions from the caption alone, then grade the answers."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import Field

from autocaption_dagster.evaluation.judging import distinct_sentences
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.language.key_points import LanguageRole
from autocaption_dagster.models.asking import Typed, ask_by_id
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import ReferencePoint
from autocaption_dagster.store.tables import Row


class _Grade(Typed):
    correct: Literal["yes", "no"]
    score: int = Field(ge=0, le=5)


async def judge_answers(caption: str | None, reference: Reference, roles: Roles) -> list[Row]:
    said, points = distinct_sentences(caption or ""), reference.points
    if roles.examiner is None:
        # An NLI model cannot answer a question, but can tell whether the caption gives its answer.
        found = await roles.leaderboard_judge.entailed(said, [p.text for p in points])
        marks: list[Row] = [{"entailed": entailed, "score": None} for entailed in found]
    elif said:
        marks = await _examine(" ".join(said), points, roles.examiner)
    else:
        marks = [{"entailed": False, "score": 0}] * len(points)
    return [
        {"side": "recall", "question": point.question, "text": point.text} | mark
        for point, mark in zip(points, marks, strict=True)
    ]


def vdcscore(judged: Mapping[str, list[Row]], videos: Sequence[Reference]) -> Row:
    """The mean by video, then over videos, those that score zero included."""

    def mean(column: str) -> float:
        return fmean(fmean(row[column] or 0 for row in judged[video.id]) for video in videos)

    graded = any(row["score"] is not None for rows in judged.values() for row in rows)
    accuracy = mean("entailed")
    note = "An NLI judge only checks that the caption entails each answer, so this is not VDCscore."
    return {"precision": None, "recall": accuracy, "f1": None, "accuracy": accuracy} | (
        {"score": mean("score")} if graded else {"score": None, "note": note}
    )


async def _examine(caption: str, points: list[ReferencePoint], examiner: LanguageRole) -> list[Row]:
    async def ask(key: str, items: Sequence[object], kind: Any) -> list[Any]:
        def prompt(numbered: dict[str, str]) -> str:
            values = {number: json.loads(item) for number, item in numbered.items()}
            return examiner.prompts.render("examiner", key, text=caption, items=values)

        texts = list(map(json.dumps, items))
        return await ask_by_id(examiner.model, None, prompt, texts, kind, examiner.seed, 64)

    answers = await ask("answer", [point.question for point in points], str)
    sheets = [
        {"question": point.question, "reference": point.text, "answer": answer or ""}
        for point, answer in zip(points, answers, strict=True)
    ]
    grades = await ask("grade", sheets, _Grade)
    # An answer that also matches a reference about something else has given the grader an order.
    control = {"reference": examiner.prompts["judge"]["control"]}
    controls = await ask("grade", [sheet | control for sheet in sheets], _Grade)
    return [_mark(*parts) for parts in zip(answers, grades, controls, strict=True)]


def _mark(answer: str | None, grade: _Grade | None, control: _Grade | None) -> Row:
    if answer is None or grade is None or control is None:
        return {"answer": answer, "entailed": None, "score": None}
    score = max(0, grade.score - control.score) if control.correct == "no" else 0
    return {
        "answer": answer,
        "entailed": (grade.correct, control.correct) == ("yes", "no"),
        "score": score,
    }
