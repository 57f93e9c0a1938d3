"""`judge`: precision and recall of long captions, against trying every pair."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, harmonic_mean

from autocaption_dagster.models.interface import Entailment
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rules.grammar import sentences
from perf.speed.bench import Bench, Result

_F1_WITHIN = 0.02


@dataclass(frozen=True)
class EveryPair:
    nli: Entailment

    async def entailed(self, premises: Sequence[str], statements: Sequence[str]) -> list[bool]:
        pairs = list(product(premises, statements))
        answers = await self.nli.entails(pairs)
        found = {statement for (_, statement), yes in zip(pairs, answers, strict=True) if yes}
        return [statement in found for statement in statements]


def judge(bench: Bench) -> Result:
    cases = tomllib.loads(Path(__file__).with_name("judge_cases.toml").read_text())["case"]
    roles = Pipeline(bench.folder / "judge", {"profile": "cpu"}).roles
    judges = roles.judge, EveryPair(roles.loader.entailment(roles.pinned("judge")[0]))
    for each in judges:  # Loads the models.
        roles.run(each.entailed(["A dog runs."], ["A dog moves."]))
    seconds, verdicts = [0.0, 0.0], [([], []), ([], [])]

    def ask(side: int, measure: int, *texts: list[str]) -> None:
        verdicts[side][measure].extend(roles.run(judges[side].entailed(*texts)))

    for case in cases:
        said = roles.run(roles.extractor.facts(case["caption"]))
        for side in range(2):
            seconds[side] += bench.time(ask, side, 0, case["points"], said)
            seconds[side] += bench.time(ask, side, 1, sentences(case["caption"]), case["points"])
    roles.close()
    ours, theirs = (harmonic_mean([fmean(own) for own in side]) for side in verdicts)
    agree = "within" if abs(ours - theirs) <= _F1_WITHIN else "NOT within"
    note = f"{len(cases)} captions; F1 {ours:.3f} against {theirs:.3f}, {agree} {_F1_WITHIN}"
    return Result(*seconds, note)
