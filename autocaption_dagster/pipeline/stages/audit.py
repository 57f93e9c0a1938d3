"""The stage of the benchmark's audit."""

from collections import Counter

import pyarrow.compute as pc

from autocaption_dagster.benchmark.review import read_reviews, reviews_by_video
from autocaption_dagster.benchmark.sampling import read_draws
from autocaption_dagster.evaluation import audit
from autocaption_dagster.evaluation.decoys import VerifiedDecoy
from autocaption_dagster.evaluation.leaks import leaks
from autocaption_dagster.evaluation.survey import Survey
from autocaption_dagster.evaluation.trials import Trials, independence, stability
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.scoring import (
    among,
    builders,
    videos_named,
)
from autocaption_dagster.pipeline.stages.captions import scored_captions
from autocaption_dagster.pipeline.stages.ranking import JUDGING, judging_needs
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Read, ranking_stage
from autocaption_dagster.rows import Candidate
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.evaluation import (
    BENCHMARK_AUDIT,
    CAPTIONS,
    LEADERBOARD,
)
from autocaption_dagster.store.tables.search import VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS


def _benchmark_audit(build: Build) -> Manifest:
    threshold = build.partition.threshold
    assert threshold is not None
    roles, settings, reviewed = build.roles, build.settings, read_reviews(build.store)
    captions, built_by = by_video(scored_captions(build)), builders(*build.heads(LEADERBOARD))
    survey = Survey(threshold, reviewed)
    for head in build.heads(VERIFIED_KEY_POINTS):
        survey.add(build.store.read(head, Survey.COLUMNS))

    # Ids are hashes, so the lowest are a random sample, and one that new videos hardly change.
    sample = sorted(survey.usable, key=lambda v: (v not in captions, v))[: settings.audit.videos]
    videos = videos_named(build, sample)
    sampled = build.rows(VERIFIED_KEY_POINTS, among(sample))
    trials = Trials(
        {video: Candidate.from_rows(rows) for video, rows in by_video(sampled).items()},
        {video.id: video.group or video.id for video in videos},
        [review for review in reviewed.values() if review.video_id in sample],
        threshold,
        build.videos.finder(),
        roles,
        settings,
    )

    async def try_out(video: str) -> Output:
        ranked = captions.get(video, [])
        again = await trials.rejudge(video, ranked) if len(ranked) > 1 else []
        return Output([decoy.to_row() for decoy in await trials.decoys(video, sample)] + again)

    read = [head.version for head in (*build.heads(LEADERBOARD), *build.heads(VERIFIED_KEY_POINTS))]
    wanted = {video: digest(build.recipe.id, read, video) for video in sample}
    watchers = settings.cast("verifiers") + settings.cast("audit_verifiers")
    outputs = build.outputs(wanted, try_out, watchers=watchers)
    trial_outputs = [outputs[video] for video in sample]
    tried = [row for output in trial_outputs for row in output.rows]
    decoys = VerifiedDecoy.from_rows(row for row in tried if "kind" in row)
    named = among({review.video_id for review in reviewed.values()}) | pc.field("leaked")
    files = build.rows(RAW_VIDEOS, named, ["video_id", "status", "leaked"])
    present = {file["video_id"] for file in files if file["status"] == "ok"}
    scorers = {role: m for role, m in build.recipe.models.items() if role not in built_by}
    checked = {point for point, level in survey.levels.items() if level < threshold}
    findings = [
        *audit.verifiers(survey.answers, settings.search.second_opinions),
        *audit.false_accepts(decoys, settings.audit.decoy_limit),
        *audit.shared_models(build.rows(LEADERBOARD)),
        *stability(
            [row for row in tried if "variant" in row], [v for v in videos if v.id in captions]
        ),
        *independence([spec.label for spec in roles.pinned("audit_verifiers")], built_by),
        *leaks(files),
        *audit.models(built_by | scorers),
        audit.accepted_share(threshold, survey.kept, checked, reviewed, read_draws(build.store)),
        *audit.people((r for r in reviewed.values() if r.video_id in present), survey.levels),
    ]
    reasons = [", ".join(output.drops) for output in trial_outputs if output.quarantined]
    return build.commit(findings, drops=Counter(f"failed trial: {reason}" for reason in reasons))


def _reviews(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    """A draw changes nothing until one of its points is checked."""
    reviews = read_reviews(store)
    drawn = [vars(each) for each in read_draws(store) if each.key_point_id in reviews]
    return {"reviews": digest(reviews_by_video(reviews), *drawn)}


def _audit_needs(settings: Settings) -> Needs:
    roles = tuple(dict.fromkeys([*JUDGING, *VERIFYING, "audit_verifiers"]))
    prompts = ("verifier", *judging_needs(settings).prompts)
    return Needs(roles, prompts, ("seed", "audit", "benchmark", "thresholds"))


STAGES = (
    ranking_stage(
        BENCHMARK_AUDIT,
        LEADERBOARD,
        code_version=2,
        gather=_benchmark_audit,
        needs=_audit_needs,
        also_reads=(Read(CAPTIONS), Read(VERIFIED_KEY_POINTS), Read(RAW_VIDEOS)),
        external=_reviews,
    ),
)
