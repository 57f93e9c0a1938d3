"""The stage of each entrant's captions of the `test` videos."""

from collections import Counter

from autocaption_dagster.evaluation.leaderboard import captions_by_model
from autocaption_dagster.evaluation.leaks import leaked
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.checkpoint import start_from
from autocaption_dagster.pipeline.entrants import CHECKPOINTS, entrants, imported_files
from autocaption_dagster.pipeline.scoring import in_test, rows_of_model
from autocaption_dagster.pipeline.stages.stage import Needs, Read, ranking_stage
from autocaption_dagster.protocols import is_failure
from autocaption_dagster.reflection.dimensions import DETAILED_PROMPT
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.evaluation import CAPTIONS
from autocaption_dagster.store.tables.search import BENCHMARK
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

VISITING = Read(CAPTIONS, optional=True, other_thresholds=True)
_NOT_ASKED = "failed caption, so the video is not scored: "


def _captions(build: Build) -> Manifest:
    pointed = {
        point["video_id"] for point in build.rows(BENCHMARK, in_test(), ["video_id", "split"])
    }
    files = build.rows(RAW_VIDEOS, in_test(), ["video_id", "split", "status", "leaked"])
    unscored = leaked(files)
    scored = sorted(pointed - unscored)
    tested = {file["video_id"] for file in files if file["status"] != "filtered"}
    rows, drops = [], {"test video with no key points": len(tested - unscored) - len(scored)}
    drops["test video whose family is in train"] = len(unscored)
    for entrant in entrants(build, drops) if scored else ():
        fingerprints = {video: entrant.fingerprint(video) for video in scored}
        written = rows_of_model(
            build,
            fingerprints,
            entrant.caption,
            _no_caption,
            _not_asked,
            entrant.watchers,
            entrant.takes_turns,
        )
        rows += [row | entrant.columns for row in written]
    drops |= Counter(row["reason"] for row in rows if _no_caption(row))
    in_order = sorted(rows, key=lambda row: (row["model"], row["video_id"]))
    return build.commit(in_order, drops={reason: n for reason, n in drops.items() if n})


def _not_asked(video: str, reason: str) -> list[Row]:
    return [{"video_id": video, "caption": None, "reason": _NOT_ASKED + reason}]


def _no_caption(row: Row) -> bool:
    return is_failure(row.get("reason") or "")


def scored_captions(build: Build) -> list[Row]:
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


def _captions_needs(settings: Settings) -> Needs:
    keys, prompts = ["seed", "roles.ranked", "evaluation.prompt", "evaluation.sampling"], []
    if settings.evaluation.prompt is None:
        keys += ["reflection.brief", DETAILED_PROMPT]
        prompts.append("dimensions")
    if settings.evaluation.sampling is None:
        keys.append("reflection.sampling")
    return Needs(("captioner", "ranked"), tuple(prompts), (*keys, *start_from(settings)))


STAGES = (
    ranking_stage(
        CAPTIONS,
        BENCHMARK,
        code_version=2,
        gather=_captions,
        needs=_captions_needs,
        also_reads=(Read(RAW_VIDEOS), *(Read(t, optional=True) for t in CHECKPOINTS.values())),
        external=imported_files,
    ),
)
