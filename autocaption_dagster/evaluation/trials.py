"""The audit's experiments, on a sample of videos: decoys, and the ranking on other benchmarks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from autocaption_dagster.benchmark.key_points import sift
from autocaption_dagster.benchmark.review import Review, keep_reviewed, rejected_texts
from autocaption_dagster.evaluation.audit import finding, verifier_names
from autocaption_dagster.evaluation.decoys import VerifiedDecoy, decoys
from autocaption_dagster.evaluation.grounded import judge_by
from autocaption_dagster.evaluation.intervals import caution
from autocaption_dagster.evaluation.leaderboard import by_model
from autocaption_dagster.evaluation.scores import OVERALL, Reference, Tally
from autocaption_dagster.evaluation.sharing import roles_played_by
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import (
    BenchmarkPoint,
    Candidate,
    ReferencePoint,
    measured,
)
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.video import Video

_AS_BUILT = "as built"
_INDEPENDENT = "with the audit verifiers"


@dataclass(frozen=True)
class Trials:
    candidates: Mapping[str, list[Candidate]]  # By video.
    groups: Mapping[str, str]
    reviews: Sequence[Review]
    threshold: float
    find: Callable[[str], Video]
    roles: Roles
    settings: Settings

    async def decoys(self, video: str, sample: Sequence[str]) -> list[VerifiedDecoy]:
        """Decoys ignore the threshold, so a second threshold's cost no model call."""

        def passed(videos: list[str]) -> list[Candidate]:
            return [point for each in videos for point in self.candidates[each] if point.passed]

        others = passed([other for other in sample if self.groups[other] != self.groups[video]])
        made = decoys(passed([video]), others, self.roles.embedder, self.settings.seed)
        verified = await verify([decoy.text for decoy in made], self.find(video), self.roles)
        return [
            VerifiedDecoy(
                point.text,
                point.questions,
                point.verdicts,
                point.passed,
                decoy.kind,
                decoy.category,
            )
            for decoy, point in zip(made, verified, strict=True)
        ]

    async def rejudge(self, video: str, captions: Sequence[Row]) -> list[Row]:
        """The video's captions against each benchmark that it might have had."""
        metric, rejected = self.settings.evaluation.metric, rejected_texts(self.reviews)
        references = {
            variant: Reference(video, ReferencePoint.of(points), rejected=rejected.get(video, ()))
            for variant, points in (await self._variants(video)).items()
        }
        return [
            row | {"variant": variant, "model": caption["model"], "video_id": video}
            for variant, reference in references.items()
            for caption in captions
            for row in await judge_by(
                metric, caption["caption"], reference, self.find(video), self.roles
            )
        ]

    async def _variants(self, video: str) -> dict[str, list[BenchmarkPoint]]:
        def keep(
            points: list[Candidate], threshold: float = self.threshold
        ) -> list[BenchmarkPoint]:
            return keep_reviewed(threshold, points, "test", reviews, self.roles).rows

        reviews = [review for review in self.reviews if review.video_id == video]
        candidates, roles = self.candidates[video], self.roles
        built = keep(candidates)
        variants = {_AS_BUILT: built}
        for threshold in self.settings.thresholds:
            if threshold != self.threshold:
                variants[f"at threshold {threshold}"] = keep(candidates, threshold)
        asked = [point for point in candidates if not measured(point.verdicts)]
        names = verifier_names(asked[0].verdicts) if asked else []
        for number, name in enumerate(names if len(names) > 1 else ()):
            alone = await self._alone(video, number)
            variants[f"with {name} alone"] = keep(await sift(alone, roles, self.settings.benchmark))
        if roles.audit_verifiers:
            texts = [point.text for point in built]
            again = await verify(texts, self.find(video), roles, roles.audit_verifiers)
            variants[_INDEPENDENT] = [p for p, new in zip(built, again, strict=True) if new.passed]
        return variants

    async def _alone(self, video: str, number: int) -> list[Candidate]:
        """The candidates with one verifier's verdicts. It is asked what the search spared it."""
        candidates, roles = self.candidates[video], self.roles
        own = {p.text: p.verdicts[number] for p in candidates if not measured(p.verdicts)}
        spared = [text for text, verdict in own.items() if verdict.accepted is None]
        asked = await verify(spared, self.find(video), roles, roles.verifiers[number : number + 1])
        own |= {point.text: point.verdicts[0] for point in asked}
        return [replace(p, verdicts=[own[p.text]]) if p.text in own else p for p in candidates]


def stability(rejudged: Sequence[Row], videos: Sequence[Reference]) -> Iterator[Row]:
    """For each other benchmark, the share of pairs of models that it leaves in the same order."""
    variants = defaultdict(list)
    for row in rejudged:
        variants[row["variant"]].append(row)
    scores = {
        variant: {
            model: Tally.of(judged, videos, OVERALL).scores()["f1"]
            for model, judged in by_model(rows).items()
        }
        for variant, rows in variants.items()
    }
    built = scores.pop(_AS_BUILT, {})
    if len(built) < 2:
        yield finding("ranking", None, "Fewer than two models were scored, so there is no ranking.")
        return
    doubt = caution(len({video.group or video.id for video in videos}))
    for variant, f1 in scores.items():
        if f1.keys() != built.keys() or None in (*f1.values(), *built.values()):
            yield finding("ranking", variant, f"The models could not be ranked {variant}.", True)
            continue
        same = fmean(
            bool(np.sign(f1[a] - f1[b]) == np.sign(built[a] - built[b]))
            for a, b in combinations(built, 2)
        )
        text = (
            f"The ranking {'holds' if same == 1 else 'changes'} {variant}: {_order(f1)}, against "
            f"{_order(built)} on the same videos as built."
        )
        text += " That rests on few videos." if doubt else ""
        yield finding("ranking", variant, text, same < 1, value=same, count=len(videos))


def independence(auditors: Sequence[str], builders: Mapping[str, str]) -> Iterator[Row]:
    """Says so if the ranking has met no verifier that had no hand in the benchmark."""
    if not auditors:
        text = "No independent verifier has checked the ranking; name one in roles.audit_verifiers."
        yield finding("ranking", _INDEPENDENT, text, True)
    for auditor in auditors:
        if roles_played_by([auditor], builders):
            text = f"{auditor} helped to build the benchmark, so its audit is not independent."
            yield finding("ranking", _INDEPENDENT, text, True)


def _order(f1: Mapping[str, float]) -> str:
    return ", ".join(f"{model} {f1[model]:.3f}" for model in sorted(f1, key=lambda m: (-f1[m], m)))
