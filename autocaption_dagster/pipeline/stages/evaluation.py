"""The stages of scoring and audit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import pyarrow.compute as pc

from autocaption_dagster.benchmark.review import read_reviews, rejected_texts, reviews_by_video
from autocaption_dagster.benchmark.sampling import read_draws
from autocaption_dagster.evaluation import audit
from autocaption_dagster.evaluation.comparisons import compare
from autocaption_dagster.evaluation.decoys import VerifiedDecoy
from autocaption_dagster.evaluation.grounded import judge_by
from autocaption_dagster.evaluation.judging import no_judgement
from autocaption_dagster.evaluation.leaderboard import by_model, captions_by_model, rank
from autocaption_dagster.evaluation.leaks import leaked, leaks
from autocaption_dagster.evaluation.scores import COUNTED, Reference
from autocaption_dagster.evaluation.trials import Trials, independence, stability
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.checkpoint import start_from
from autocaption_dagster.pipeline.entrants import CHECKPOINTS, entrants, imported_files
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.runner import Work
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Read, Stage
from autocaption_dagster.pipeline.stored import StoredRows
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.reflection.dimensions import DETAILED_PROMPT
from autocaption_dagster.rows import BenchmarkPoint, Candidate, ReferencePoint, Verdict
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Head, Manifest
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row, Table
from autocaption_dagster.store.tables.evaluation import (
    BENCHMARK_AUDIT,
    CAPTIONS,
    COMPARISONS,
    JUDGEMENTS,
    LEADERBOARD,
)
from autocaption_dagster.store.tables.search import BENCHMARK, MCTS_TREES, VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

JUDGING = ("extractor", "categoriser", "leaderboard_judge", "embedder")
_NOT_ASKED = "failed caption, so the video is not scored: "


def _captions(build: Build) -> Manifest:
    points = _rows(build, BENCHMARK, pc.field("split") == "test")
    files = build.rows(RAW_VIDEOS)
    unscored = leaked(files)
    scored = sorted({point["video_id"] for point in points} - unscored)
    tested = {f["video_id"] for f in files if f["split"] == "test" and f["status"] != "filtered"}
    rows, drops = [], {"test video with no key points": len(tested - unscored) - len(scored)}
    drops["test video whose family is in train"] = len(unscored)
    for entrant in entrants(build, references_of(files, points), drops) if scored else ():
        fingerprints = {video: entrant.fingerprint(video) for video in scored}
        written = _rows_of_model(
            build,
            fingerprints,
            entrant.caption,
            _no_caption,
            _not_asked,
            entrant.watchers,
            entrant.takes_turns,
        )
        rows += [row | entrant.columns for row in written]
    return _commit(build, rows, drops | Counter(row["reason"] for row in rows if _no_caption(row)))


def _not_asked(video: str, reason: str) -> list[Row]:
    return [{"video_id": video, "caption": None, "reason": _NOT_ASKED + reason}]


def _no_caption(row: Row) -> bool:
    return is_failure(row.get("reason") or "")


def _scored_captions(build: Build) -> list[Row]:
    """A video that could not be put to one model is left out for all, so that none scores zero."""
    own, *others = build.heads(CAPTIONS)
    rows = build.store.rows(own)
    for head in others:
        rows += _visiting_adapters(build.store.rows(head), head.partition.threshold, rows)
    left_out = {row["video_id"] for row in rows if (row["reason"] or "").startswith(_NOT_ASKED)}
    return [row for row in rows if row["video_id"] not in left_out]


def _visiting_adapters(theirs: list[Row], threshold: float | None, ours: list[Row]) -> list[Row]:
    """Another threshold's adapters meet this one's on the same references, if on equal terms."""
    entered = {row["weights"] for row in ours}
    asked = {(row["video_id"], row["prompt"]) for row in ours if row["kind"] == "base"}
    visiting = []
    for model, by_video_id in captions_by_model(theirs).items():
        rows = [row for row in by_video_id.values() if (row["video_id"], row["prompt"]) in asked]
        if rows and len(rows) == len(asked) and rows[0]["kind"] == "adapter":
            new = rows[0]["weights"] not in entered  # With the `self` scorer they share one.
            visiting += [row | {"model": f"{model}@{threshold}"} for row in rows if new]
    return visiting


def _judgements(build: Build) -> Manifest:
    points = by_video(_rows(build, BENCHMARK, pc.field("split") == "test"))
    metric, find = build.settings.evaluation.metric, build.videos.finder()
    watchers = build.settings.cast("verifiers") if metric == "grounded" else []
    rejected = rejected_texts(read_reviews(build.store).values())
    written: dict[str, dict[str, str | None]] = {}
    for row in _scored_captions(build):
        written.setdefault(row["model"], {})[row["video_id"]] = row["caption"]

    async def judge(model: str, video: str) -> Output:
        reference = Reference(video, _references(points[video]), rejected=rejected.get(video, ()))
        rows = await judge_by(metric, written[model][video], reference, find(video), build.roles)
        return Output([row | {"video_id": video, "model": model} for row in rows])

    def unjudged(model: str, video: str, _: str) -> list[Row]:
        return [
            row | {"video_id": video, "model": model}
            for row in no_judgement(_references(points[video]))
        ]

    rows = []
    for model, captions in written.items():
        fingerprints = {
            video: digest(build.recipe.id, model, video, caption, points[video])
            for video, caption in captions.items()
        }
        rows += _rows_of_model(
            build,
            fingerprints,
            partial(judge, model),
            _no_verdict,
            partial(unjudged, model),
            watchers,
        )
    return _commit(build, rows, {"failed judgement": sum(map(_no_verdict, rows))})


def _no_verdict(row: Row) -> bool:
    return row["entailed"] is None


def _judged(build: Build) -> tuple[list[Row], list[Row], list[Reference], dict[str, str]]:
    """The captions, their judgements, their videos, and the models that made the benchmark."""
    captions, [judged] = _scored_captions(build), build.heads(JUDGEMENTS)
    counted = build.store.read(judged, ["model", "video_id", *COUNTED])
    return captions, counted.to_pylist(), _captioned(build, captions), builders(judged)


def _comparisons(build: Build) -> Manifest:
    captions, judgements, videos, built_by = _judged(build)
    rows = compare(captions_by_model(captions), by_model(judgements), videos, built_by)
    return build.commit(sorted(rows, key=lambda row: (row["model"], row["other"])))


def _leaderboard(build: Build) -> Manifest:
    made = build.heads(JUDGEMENTS)[0].recipes[JUDGEMENTS.name]
    metric = {"metric": made.settings.get("evaluation.metric", "MCTS-VCB")}
    rows = [row | metric for row in rank(*_judged(build), build.rows(COMPARISONS))]
    return build.commit(rows, drops={} if rows else {"no test video has key points": 1})


def _benchmark_audit(build: Build) -> Manifest:
    threshold = build.partition.threshold
    assert threshold is not None
    roles, settings, reviewed = build.roles, build.settings, read_reviews(build.store)
    captions, built_by = by_video(_scored_captions(build)), builders(*build.heads(LEADERBOARD))

    def candidates(*columns: str) -> Iterator[Row]:
        for head in build.heads(VERIFIED_KEY_POINTS):
            yield from build.store.read(head, columns).to_pylist()

    usable = {point["video_id"] for point in candidates("video_id", "passed") if point["passed"]}
    # Ids are hashes, so the lowest are a random sample, and one that new videos hardly change.
    sample = sorted(usable, key=lambda v: (v not in captions, v))[: settings.audit.videos]
    videos = [video for video in references_of(build.rows(RAW_VIDEOS), []) if video.id in sample]
    sampled = _rows(build, VERIFIED_KEY_POINTS, pc.field("video_id").isin(sample or [""]))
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
    answers = audit.answers_of(Verdict.from_rows(row["verdicts"]) for row in candidates("verdicts"))
    decoys = VerifiedDecoy.from_rows(row for row in tried if "kind" in row)
    levels = candidates("key_point_id", "passed", "level")
    passed = {row["key_point_id"]: row["level"] for row in levels if row["passed"]}
    kept = [point for point, level in passed.items() if level < threshold]
    files = build.rows(RAW_VIDEOS)
    present = {file["video_id"] for file in files if file["status"] == "ok"}
    scorers = {role: m for role, m in build.recipe.models.items() if role not in built_by}
    findings = [
        *audit.pass_rates(answers),
        *audit.agreement(answers),
        *audit.false_accepts(decoys, settings.audit.decoy_limit),
        *audit.shared_models(build.rows(LEADERBOARD)),
        *stability(
            [row for row in tried if "variant" in row], [v for v in videos if v.id in captions]
        ),
        *independence([spec.label for spec in roles.pinned("audit_verifiers")], built_by),
        *leaks(files),
        *audit.models(built_by | scorers),
        audit.accepted_share(threshold, kept, reviewed, read_draws(build.store)),
        *audit.people((r for r in reviewed.values() if r.video_id in present), passed),
    ]
    reasons = [", ".join(output.drops) for output in trial_outputs if output.quarantined]
    return build.commit(findings, drops=Counter(f"failed trial: {reason}" for reason in reasons))


def _rows(build: Build, table: Table, wanted: pc.Expression) -> list[Row]:
    parts = map(build.store.read_stage_columns, build.heads(table))
    return [row for part in parts for row in part.filter(wanted).to_pylist()]


def _rows_of_model(
    build: Build,
    fingerprints: dict[str, str],
    work: Work,
    failed: Callable[[Row], bool],
    instead: Callable[[str, str], list[Row]],
    watchers: Sequence[ModelSettings] = (),
    takes_turns: bool = False,
) -> list[Row]:
    """The rows of one model's work on each video, so that one more model redoes none.

    A retry redoes a video that has a `failed` row. `instead` gives the rows of a video whose work
    was quarantined, from its id and the reason.
    """
    stored = StoredRows(build.store, build.partition, lambda row: build.retry and failed(row))
    outputs = build.outputs(
        fingerprints,
        work,
        stored=stored,
        watchers=watchers,
        has_worked=partial(stored.has_committed, fingerprints),
        takes_turns=takes_turns,
    )
    rows = []
    for video, fingerprint in fingerprints.items():
        output = outputs[video]
        of_video = instead(video, ", ".join(output.drops)) if output.quarantined else output.rows
        rows += [row | {"fingerprint": fingerprint} for row in of_video]
    return rows


def _commit(build: Build, rows: list[Row], drops: Mapping[str, int]) -> Manifest:
    in_order = sorted(rows, key=lambda row: (row["model"], row["video_id"]))
    return build.commit(in_order, drops={reason: n for reason, n in drops.items() if n})


def _captioned(build: Build, captions: list[Row]) -> list[Reference]:
    scored = {row["video_id"] for row in captions}
    return [video for video in references_of(build.rows(RAW_VIDEOS), []) if video.id in scored]


def references_of(files: Iterable[Row], points: Iterable[Row]) -> list[Reference]:
    """Each video's reference, from rows of `raw_videos` and of `benchmark`."""
    points_of = by_video(points)
    return [
        Reference(
            video,
            _references(points_of[video]),
            tuple(file["path"] for file in copies),
            copies[0]["alias"],
            copies[0]["family"] or copies[0]["group"],
            copies[0]["genre"],
        )
        for video, copies in sorted(by_video(files).items())
    ]


def _references(points: Iterable[Row]) -> list[ReferencePoint]:
    return ReferencePoint.of(BenchmarkPoint.from_rows(points))


def builders(head: Head) -> dict[str, str]:
    """The model in each role that made the benchmark behind a partition."""
    recipes = (head.recipes[table.name] for table in (MCTS_TREES, VERIFIED_KEY_POINTS))
    return {role: model for recipe in recipes for role, model in recipe.models.items()}


def _reviews(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    """A draw changes nothing until one of its points is checked."""
    reviews = read_reviews(store)
    drawn = [vars(each) for each in read_draws(store) if each.key_point_id in reviews]
    return {"reviews": digest(reviews_by_video(reviews), *drawn)}


def _rejections(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    rejected = rejected_texts(read_reviews(store).values())
    grounded = settings.evaluation.metric == "grounded"
    return {"rejections": digest(rejected)} if grounded and rejected else {}


def _captions_needs(settings: Settings) -> Needs:
    keys, prompts = ["seed", "roles.ranked", "evaluation.prompt", "evaluation.sampling"], []
    if settings.evaluation.prompt is None:
        keys += ["reflection.brief", DETAILED_PROMPT]
        prompts.append("dimensions")
    if settings.evaluation.sampling is None:
        keys.append("reflection.sampling")
    return Needs(("captioner", "ranked"), tuple(prompts), (*keys, *start_from(settings)))


def _judging_needs(settings: Settings) -> Needs:
    prompts = ("judge",) if settings.speaks("leaderboard_judge") else ()
    if settings.evaluation.metric == "grounded":
        roles = tuple(dict.fromkeys([*JUDGING, *VERIFYING]))
        return Needs(roles, ("verifier", *prompts), ("seed", "evaluation.metric"))
    return Needs(JUDGING, prompts, ("seed",))


def _audit_needs(settings: Settings) -> Needs:
    roles = tuple(dict.fromkeys([*JUDGING, *VERIFYING, "audit_verifiers"]))
    prompts = ("verifier", *_judging_needs(settings).prompts)
    return Needs(roles, prompts, ("seed", "audit", "benchmark", "thresholds"))


_VISITING = Read(CAPTIONS, optional=True, other_thresholds=True)
_RANKING = (Read(CAPTIONS), _VISITING, Read(RAW_VIDEOS))
_stage = partial(Stage, code_version=1, job="rank_threshold", enabled=lambda s: s.build.ranking)
STAGES = (
    _stage(
        CAPTIONS,
        BENCHMARK,
        code_version=2,
        gather=_captions,
        needs=_captions_needs,
        also_reads=(Read(RAW_VIDEOS), *(Read(t, optional=True) for t in CHECKPOINTS.values())),
        external=imported_files,
    ),
    _stage(
        JUDGEMENTS,
        CAPTIONS,
        code_version=2,
        gather=_judgements,
        needs=_judging_needs,
        also_reads=(_VISITING, Read(BENCHMARK)),
        external=_rejections,
    ),
    _stage(COMPARISONS, JUDGEMENTS, gather=_comparisons, also_reads=_RANKING),
    _stage(
        LEADERBOARD,
        JUDGEMENTS,
        code_version=2,
        gather=_leaderboard,
        also_reads=(*_RANKING, Read(COMPARISONS)),
    ),
    _stage(
        BENCHMARK_AUDIT,
        LEADERBOARD,
        code_version=2,
        gather=_benchmark_audit,
        needs=_audit_needs,
        also_reads=(Read(CAPTIONS), Read(VERIFIED_KEY_POINTS), Read(RAW_VIDEOS)),
        external=_reviews,
    ),
)
