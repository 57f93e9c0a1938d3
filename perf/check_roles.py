"""Puts cases to each language role of a home, and counts the right first replies.

The checks are mechanical, so read the replies that it prints as well.
"""

import argparse
import re
import tomllib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import autocaption_dagster
from autocaption_dagster.models import asking
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.protocols import Assessment, Judge, Prompt, Round
from autocaption_dagster.reflection.self_scorer import SelfScorer
from autocaption_dagster.roles import Roles
from autocaption_dagster.rules.words import COLOURS
from autocaption_dagster.settings.layers import resolve
from autocaption_dagster.video.video import Video

CASES = tomllib.loads(Path(__file__).with_name("role_cases.toml").read_text(encoding="utf-8"))
SAMPLES = Path(autocaption_dagster.__file__).with_name("samples")
Outcomes = AsyncIterator[tuple[object, object, bool]]  # A case, its reply, and whether it is right.


def keeps(texts: list[str], words: str) -> bool:
    return all(word in " ".join(texts).lower() for word in words.split())


async def extractor(roles: Roles) -> Outcomes:
    for text, words in CASES["extractor"]:
        [points] = await roles.extractor.extract([text])
        unfit = r"^(It|Its|He|She|They)\b| and | while |perhaps|likely|mood"
        single = points and len(points) > 1 and not any(re.search(unfit, p) for p in points)
        yield text, points, bool(points and single and keeps(points, words))


async def questioner(roles: Roles) -> Outcomes:
    replies = await roles.questioner.questions([text for text, *_ in CASES["points"]])
    for (text, _, words), asked in zip(CASES["points"], replies, strict=True):
        closed = asked and all(re.match(r"(Is|Are|Does|Do|Has|Can) .*\?$", q) for q in asked)
        yield text, asked, bool(asked and closed and keeps(asked, words))


async def categoriser(roles: Roles) -> Outcomes:
    labels = await roles.categoriser.label([text for text, *_ in CASES["points"]])
    for (text, expected, _), label in zip(CASES["points"], labels, strict=True):
        yield text, label, bool(label and expected in (label.fault or label.category or ""))


async def planner(roles: Roles) -> Outcomes:
    assert roles.planner
    for thing in CASES["planner"]:
        found = await roles.planner.attributes(thing) or []
        unseen = COLOURS | {"taste", "smell", "sound", "weight", "age", "name", "price", "flavor"}
        yield thing, found, len(set(found)) >= 3 and not unseen & set(" ".join(found).split())


async def judge(roles: Roles) -> Outcomes:
    for case in CASES["judge"]:
        found = await roles.judge.entailed([case["text"]], list(case["statements"]))
        for (statement, expected), entailed in zip(case["statements"].items(), found, strict=True):
            yield statement, entailed, entailed is expected


async def _ordered(judge: Judge) -> Outcomes:
    for case in CASES["orders"]:
        found = await judge.entailed(case["text"], [case["true"], case["false"]])
        yield case, found, list(found) == [True, False]


def orders(roles: Roles) -> Outcomes:
    return _ordered(roles.leaderboard_judge)


def orders_unguarded(roles: Roles) -> Outcomes:
    return _ordered(roles.judge)


async def scorer(roles: Roles) -> Outcomes:
    clips = list(CASES["scorer"])
    for clip, other in zip(clips, [*clips[1:], clips[0]], strict=True):
        grader = SelfScorer(Video.from_file(SAMPLES / f"{clip}.mp4"), roles, resolve())
        own, wrong = [await grader.score(CASES["scorer"][name]) for name in (clip, other)]
        for dimension in own:
            high, low = (grade and grade.score for grade in (own[dimension], wrong[dimension]))
            yield f"{clip} {dimension}", (high, low), bool(high and low is not None and high > low)


async def _edits(edit: Callable[..., Any], *later: Round) -> Outcomes:
    for caption, suggestion, word in CASES["refiner"]:
        first = Round(
            Prompt("initial", "Describe the video."), caption, False, Assessment(60, suggestion)
        )
        new = await edit([first, *later])
        orders = new and re.match(r"Describe|Write|Give|Say|Provide|Caption|Summar", new.text)
        yield (
            suggestion,
            new and new.text,
            bool(orders and re.search(word, new.text, re.I) and "story" not in new.text),
        )


def refiner(roles: Roles) -> Outcomes:
    return _edits(roles.refiner.refine)


def reflector(roles: Roles) -> Outcomes:
    edit = Prompt("refine", "Tell a story about the video.", "A story should bring more detail.")
    fell = Assessment(20, "The story is made up.")
    return _edits(
        roles.reflector.reflect, Round(edit, "Once upon a time, all was lost.", False, fell)
    )


CHECKS = {
    f.__name__: f
    for f in (extractor, questioner, categoriser, planner, judge, scorer, refiner, reflector)
} | {f.__name__: f for f in (orders, orders_unguarded)}


async def count(name: str, roles: Roles) -> str:
    outcomes = []
    async for case, reply, right in CHECKS[name](roles):
        print("right" if right else "WRONG", case, "->", reply, flush=True)
        outcomes.append(right)
    return f"{name}: {sum(outcomes)} of {len(outcomes)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--role", action="append", choices=list(CHECKS))
    options = parser.parse_args()
    asking.ATTEMPTS = 1
    with Pipeline(options.home) as pipeline:
        totals = [
            pipeline.roles.run(count(name, pipeline.roles)) for name in options.role or CHECKS
        ]
    print(*totals, sep="\n")


if __name__ == "__main__":
    main()
