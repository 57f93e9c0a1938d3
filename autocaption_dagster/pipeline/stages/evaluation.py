"""The stages of scoring and audit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import pyarrow.compute as pc

from autocaption_dagster.benchmark.review import verdicts
from autocaption_dagster.evaluation import audit
from autocaption_dagster.evaluation.decoys import VerifiedDecoy
from autocaption_dagster.evaluation.judging import judge_caption, no_judgement
from autocaption_dagster.evaluation.leaderboard import rank
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.evaluation.trials import Trials, independence, stability
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.entrants import CHECKPOINTS, PROTOCOL, entrants, imported_files
from autocaption_dagster.pipeline.runner import Work, by_video
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Read, Stage
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.rows import BenchmarkPoint, Candidate, ReferencePoint, Verdict
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Head, Manifest
from autocaption_dagster.store.tables import Output, Row, Table
from autocaption_dagster.store.tables.evaluation import (
    BENCHMARK_AUDIT,
    CAPTIONS,
    JUDGEMENTS,
    LEADERBOARD,
)
from autocaption_dagster.store.tables.search import BENCHMARK, MCTS_TREES, VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

if TYPE_CHECKING:
    from autocaption_dagster.pipeline.build import Build
    from autocaption_dagster.pipeline.pipeline import Pipeline

JUDGING = ("extractor", "categoriser", "leaderboard_judge", "embedder")
_NOT_ASKED = "failed caption, so the video is not scored: "


def _captions(build: "Build") -> Manifest:
    roles, points = build.pipeline.roles, _rows(build, BENCHMARK, pc.field("split") == "test")
    files = build.rows(RAW_VIDEOS)
    scored = sorted({point["video_id"] for point in points})
    tested = {file["video_id"] for file in files if file["split"] == "test"}
    rows, drops = [], {"test video with no key points": len(tested) - len(scored)}
    for entrant in entrants(build, references_of(files, points), drops) if scored else ():
        kept, wanted = _stored(build, {v: entrant.fingerprint(v) for v in scored}, _no_caption)
        # A model that only the leaderboard uses has the device to itself, and then gives it back.
        make_room = roles.loader.release if wanted and entrant.takes_turns else lambda: None
        make_room()
        done = _each(build, wanted, entrant.caption, _not_asked, kept, entrant.watchers)
        make_room()
        rows += [row | entrant.columns for row in kept + done]
    return _commit(build, rows, drops | Counter(row["reason"] for row in rows if _no_caption(row)))


def _not_asked(video: str, reason: str) -> list[Row]:
    return [{"video_id": video, "caption": None, "reason": _NOT_ASKED + reason}]


def _no_caption(row: Row) -> bool:
    return is_failure(row.get("reason") or "")


def _scored_captions(build: "Build") -> list[Row]:
    """A video that could not be put to one model is left out for all, so that none scores zero."""
    rows = build.rows(CAPTIONS)
    left_out = {row["video_id"] for row in rows if (row["reason"] or "").startswith(_NOT_ASKED)}
    return [row for row in rows if row["video_id"] not in left_out]


def _judgements(build: "Build") -> Manifest:
    points = by_video(_rows(build, BENCHMARK, pc.field("split") == "test"))
    written: dict[str, dict[str, str | None]] = {}
    for row in _scored_captions(build):
        written.setdefault(row["model"], {})[row["video_id"]] = row["caption"]

    async def judge(model: str, video: str) -> Output:
        rows = await judge_caption(
            written[model][video], _references(points[video]), build.pipeline.roles
        )
        return Output([row | {"video_id": video, "model": model} for row in rows])

    def unjudged(model: str, video: str, _: str) -> list[Row]:
        return [
            row | {"video_id": video, "model": model}
            for row in no_judgement(_references(points[video]))
        ]

    rows = []
    for model, own in written.items():
        inputs = {v: digest(build.recipe.id, model, v, text, points[v]) for v, text in own.items()}
        kept, wanted = _stored(build, inputs, lambda row: row["entailed"] is None)
        rows += kept + _each(build, wanted, partial(judge, model), partial(unjudged, model), kept)
    return _commit(build, rows, {"failed judgement": sum(r["entailed"] is None for r in rows)})


def _leaderboard(build: "Build") -> Manifest:
    captions, [judged] = _scored_captions(build), build.heads(JUDGEMENTS)
    counted = build.store.read(judged, ["model", "video_id", "side", "category", "entailed"])
    rows = rank(captions, counted.to_pylist(), _captioned(build, captions), builders(judged))
    return build.commit(rows, drops={} if rows else {"no test video has key points": 1})


def _benchmark_audit(build: "Build") -> Manifest:
    pipeline, threshold = build.pipeline, build.partition.threshold
    assert threshold is not None
    roles, settings, reviewed = pipeline.roles, pipeline.settings, verdicts(build.store)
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
        {point for point, accepted in reviewed.items() if not accepted},
        threshold,
        pipeline.video_finder(),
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
    tried = _each(build, wanted, try_out, lambda _, why: [{"failed": why}], [], watchers)
    answers = audit.answers_of(Verdict.from_rows(row["verdicts"]) for row in candidates("verdicts"))
    decoys = VerifiedDecoy.from_rows(row for row in tried if "kind" in row)
    levels = candidates("key_point_id", "passed", "level")
    kept = [row["key_point_id"] for row in levels if row["passed"] and row["level"] < threshold]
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
        *audit.models(built_by | scorers),
        audit.review(threshold, kept, reviewed),
    ]
    failed = Counter(f"failed trial: {row['failed']}" for row in tried if "failed" in row)
    return build.commit(findings, drops=failed)


def _rows(build: "Build", table: Table, wanted: pc.Expression) -> list[Row]:
    parts = map(build.store.read_stage_columns, build.heads(table))
    return [row for part in parts for row in part.filter(wanted).to_pylist()]


def _stored(
    build: "Build", fingerprints: Mapping[str, str], failed: Callable[[Row], bool]
) -> tuple[list[Row], dict[str, str]]:
    """The rows that the table has for these videos at any threshold, and the videos left to do."""
    rows, left = [], dict(fingerprints)
    for head in build.store.heads(build.partition.table):
        if left:
            own = build.store.read_stage_columns(head)
            found = own.filter(pc.field("fingerprint").isin(list(left.values()))).to_pylist()
            for video, its in by_video(found).items():
                if not (build.retry and any(map(failed, its))):
                    rows += its
                    del left[video]
    return rows, left


def _each(
    build: "Build",
    wanted: dict[str, str],
    work: Work,
    instead: Callable[[str, str], list[Row]],
    kept: list[Row],
    watchers: Iterable[ModelSettings] = (),
) -> list[Row]:
    """The rows of one model's work on each video, so that one more model redoes none.

    `instead` gives those of a video whose work failed, from its id and the reason.
    """
    done, rows = build.outputs(wanted, work, watchers, lambda: bool(kept)), []
    for video, fingerprint in wanted.items():
        output = done[video]
        own = instead(video, ", ".join(output.drops)) if output.quarantined else output.rows
        rows += [row | {"fingerprint": fingerprint} for row in own]
    return rows


def _commit(build: "Build", rows: list[Row], drops: Mapping[str, int]) -> Manifest:
    in_order = sorted(rows, key=lambda row: (row["model"], row["video_id"]))
    return build.commit(in_order, drops={reason: n for reason, n in drops.items() if n})


def _captioned(build: "Build", captions: list[Row]) -> list[Reference]:
    scored = {row["video_id"] for row in captions}
    return [video for video in references_of(build.rows(RAW_VIDEOS), []) if video.id in scored]


def references_of(files: Iterable[Row], points: Iterable[Row]) -> list[Reference]:
    """From rows of `raw_videos` and of `benchmark`."""
    own = by_video(points)
    return [
        Reference(
            video,
            _references(own[video]),
            tuple(file["path"] for file in copies),
            *(copies[0][column] for column in ("alias", "group", "genre")),
        )
        for video, copies in sorted(by_video(files).items())
    ]


def _references(points: Iterable[Row]) -> list[ReferencePoint]:
    return ReferencePoint.of(BenchmarkPoint.from_rows(points))


def builders(head: Head) -> dict[str, str]:
    """The model in each role that made the benchmark behind a partition."""
    recipes = (head.recipes[table.name] for table in (MCTS_TREES, VERIFIED_KEY_POINTS))
    return {role: model for recipe in recipes for role, model in recipe.models.items()}


def _reviews(pipeline: "Pipeline") -> dict[str, str]:
    return {"reviews": digest(verdicts(pipeline.store))}


def _judging_needs(settings: Settings) -> Needs:
    speaks = settings.cast("leaderboard_judge")[0].backend != "cross-encoder"
    return Needs(JUDGING, ("judge",) if speaks else (), ("seed",))


def _audit_needs(settings: Settings) -> Needs:
    roles = tuple(dict.fromkeys([*JUDGING, *VERIFYING, "audit_verifiers"]))
    prompts = ("verifier", *_judging_needs(settings).prompts)
    return Needs(roles, prompts, ("seed", "audit", "benchmark", "thresholds"))


_stage = partial(Stage, code_version=1, job="rank_threshold", enabled=lambda s: s.build.ranking)
STAGES = (
    _stage(
        CAPTIONS,
        BENCHMARK,
        code_version=2,
        gather=_captions,
        needs=lambda _: Needs(("captioner", "ranked"), settings=(*PROTOCOL, "roles.ranked")),
        also_reads=(Read(RAW_VIDEOS), *(Read(t, optional=True) for t in CHECKPOINTS.values())),
        outside=imported_files,
    ),
    _stage(
        JUDGEMENTS,
        CAPTIONS,
        code_version=2,
        gather=_judgements,
        needs=_judging_needs,
        also_reads=(Read(BENCHMARK),),
    ),
    _stage(
        LEADERBOARD, JUDGEMENTS, gather=_leaderboard, also_reads=(Read(CAPTIONS), Read(RAW_VIDEOS))
    ),
    _stage(
        BENCHMARK_AUDIT,
        LEADERBOARD,
        code_version=2,
        gather=_benchmark_audit,
        needs=_audit_needs,
        also_reads=(Read(CAPTIONS), Read(VERIFIED_KEY_POINTS), Read(RAW_VIDEOS)),
        outside=_reviews,
    ),
)
