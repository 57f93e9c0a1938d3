"""The stages that judge the captions, and rank their models."""

from functools import partial

import pyarrow as pa

from autocaption_dagster.benchmark.review import read_reviews, rejected_texts
from autocaption_dagster.evaluation.comparisons import compare
from autocaption_dagster.evaluation.grounded import judge_by
from autocaption_dagster.evaluation.judging import no_judgement
from autocaption_dagster.evaluation.leaderboard import by_model, captions_by_model, rank
from autocaption_dagster.evaluation.scores import COUNTED, Reference
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.scoring import (
    among,
    builders,
    in_test,
    references,
    rows_of_model,
    videos_named,
)
from autocaption_dagster.pipeline.stages.captions import VISITING, scored_captions
from autocaption_dagster.pipeline.stages.stage import VERIFYING, Needs, Read, ranking_stage
from autocaption_dagster.pipeline.stored import reusable_rows
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row
from autocaption_dagster.store.tables.evaluation import (
    CAPTIONS,
    COMPARISONS,
    JUDGEMENTS,
    LEADERBOARD,
)
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

JUDGING = ("extractor", "categoriser", "leaderboard_judge", "embedder")


def _judgements(build: Build) -> Manifest:
    points = by_video(build.rows(BENCHMARK, in_test()))
    metric, find = build.settings.evaluation.metric, build.videos.finder()
    watchers = build.settings.cast("verifiers") if metric == "grounded" else []
    rejected = rejected_texts(read_reviews(build.store).values())
    written: dict[str, dict[str, str | None]] = {}
    for row in scored_captions(build):
        written.setdefault(row["model"], {})[row["video_id"]] = row["caption"]

    async def judge(model: str, video: str) -> Output:
        reference = Reference(video, references(points[video]), rejected=rejected.get(video, ()))
        rows = await judge_by(metric, written[model][video], reference, find(video), build.roles)
        return Output([row | {"video_id": video, "model": model} for row in rows])

    def unjudged(model: str, video: str, _: str) -> list[Row]:
        return [
            row | {"video_id": video, "model": model}
            for row in no_judgement(references(points[video]))
        ]

    fingerprints = {
        model: {v: digest(build.recipe.id, model, v, text, points[v]) for v, text in texts.items()}
        for model, texts in written.items()
    }
    kept = _judged_before(build, [each for own in fingerprints.values() for each in own.values()])
    done, rows = set(kept["fingerprint"].unique().to_pylist()), []
    for model, wanted in fingerprints.items():
        left = {video: each for video, each in wanted.items() if each not in done}
        work, instead = partial(judge, model), partial(unjudged, model)
        rows += rows_of_model(
            build, left, work, _no_verdict, instead, watchers, has_worked=left != wanted
        )
    table = pa.concat_tables([kept, pa.Table.from_pylist(rows, kept.schema)])
    in_order = table.sort_by([("model", "ascending"), ("video_id", "ascending")])
    failed = table["entailed"].null_count
    return build.commit(in_order, drops={"failed judgement": failed} if failed else {})


def _judged_before(build: Build, fingerprints: list[str]) -> pa.Table:
    """Those in the current version with no failure. They stay in Arrow, since they are many."""
    table = reusable_rows(build.store, build.partition)
    failed = table["fingerprint"].filter(table["entailed"].is_null()).to_pylist()
    return table.filter(among(set(fingerprints).difference(failed), "fingerprint"))


def _no_verdict(row: Row) -> bool:
    return row["entailed"] is None


def _judged(build: Build) -> tuple[list[Row], list[Row], list[Reference], dict[str, str]]:
    """The captions, their judgements, their videos, and the models that made the benchmark."""
    captions, [judged] = scored_captions(build), build.heads(JUDGEMENTS)
    counted = build.store.read(judged, ["model", "video_id", *COUNTED])
    videos = videos_named(build, {row["video_id"] for row in captions})
    return captions, counted.to_pylist(), videos, builders(judged)


def _comparisons(build: Build) -> Manifest:
    captions, judgements, videos, built_by = _judged(build)
    rows = compare(captions_by_model(captions), by_model(judgements), videos, built_by)
    return build.commit(sorted(rows, key=lambda row: (row["model"], row["other"])))


def _leaderboard(build: Build) -> Manifest:
    made = build.heads(JUDGEMENTS)[0].recipes[JUDGEMENTS.name]
    metric = {"metric": made.settings.get("evaluation.metric", "MCTS-VCB")}
    rows = [row | metric for row in rank(*_judged(build), build.rows(COMPARISONS))]
    return build.commit(rows, drops={} if rows else {"no test video has key points": 1})


def _rejections(home: Home, settings: Settings, store: Store) -> dict[str, str]:
    rejected = rejected_texts(read_reviews(store).values())
    grounded = settings.evaluation.metric == "grounded"
    return {"rejections": digest(rejected)} if grounded and rejected else {}


def judging_needs(settings: Settings) -> Needs:
    prompts = ("judge",) if settings.speaks("leaderboard_judge") else ()
    if settings.evaluation.metric == "grounded":
        roles = tuple(dict.fromkeys([*JUDGING, *VERIFYING]))
        return Needs(roles, ("verifier", *prompts), ("seed", "evaluation.metric"))
    return Needs(JUDGING, prompts, ("seed",))


_RANKING = (Read(CAPTIONS), VISITING, Read(RAW_VIDEOS))
STAGES = (
    ranking_stage(
        JUDGEMENTS,
        CAPTIONS,
        code_version=2,
        gather=_judgements,
        needs=judging_needs,
        also_reads=(VISITING, Read(BENCHMARK)),
        external=_rejections,
    ),
    ranking_stage(COMPARISONS, JUDGEMENTS, gather=_comparisons, also_reads=_RANKING),
    ranking_stage(
        LEADERBOARD,
        JUDGEMENTS,
        code_version=2,
        gather=_leaderboard,
        also_reads=(*_RANKING, Read(COMPARISONS)),
    ),
)
