import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.evaluation.comparisons import NOT_IN_THE_FILE, compare, ranks
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.export.training import export
from support import column, json_lines

BUILDERS = {"describer": "org/builder@1"}
VIDEOS = [Reference(str(number), []) for number in range(12)]


def compared(hits, weights=None):
    """`hits` has, for each model, how many of four judgements hold on each video that it has."""
    written, judged = {}, {}
    for model, counts in hits.items():
        entrant = {"model": model, "weights": (weights or {}).get(model), "teachers": []}
        written[model], judged[model] = {}, {}
        for video, count in zip(VIDEOS, counts, strict=True):
            reason = NOT_IN_THE_FILE if count is None else None
            written[model][video.id] = entrant | {"reason": reason}
            judged[model][video.id] = [
                {"side": side, "category": "object", "entailed": place < (count or 0)}
                for side in ("precision", "recall")
                for place in range(4)
            ]
    return {(r["model"], r["other"]): r for r in compare(written, judged, VIDEOS, BUILDERS)}


@pytest.mark.parametrize(
    ("builder", "outcome", "beaten"),
    [
        (None, "better", {"weak": 1}),
        ("weak", "better", {"weak": 1}),
        ("strong", "not comparable", {}),
    ],
)
def test_a_win_counts_unless_only_the_winner_helped_to_build_the_benchmark(
    builder, outcome, beaten
):
    rows = compared({"strong": 12 * [3], "weak": 12 * [1]}, {builder: "elsewhere/Builder@2"})
    assert rows["strong", "weak"]["outcome"] == outcome
    assert ranks(rows.values()) == beaten


def test_a_file_that_covers_some_videos_is_compared_on_those():
    row = compared({"whole": 6 * [4] + 6 * [1], "part": 6 * [None] + 6 * [2]})["part", "whole"]
    assert (row["videos"], row["gain"], row["outcome"]) == (6, 0.25, "better")


def test_files_with_no_video_in_common_are_not_compared():
    row = compared({"a": 6 * [4] + 6 * [None], "b": 6 * [None] + 6 * [2]})["a", "b"]
    assert (row["videos"], row["gain"], row["outcome"]) == (0, None, "not comparable")


@given(st.lists(st.lists(st.integers(0, 4), min_size=12, max_size=12), min_size=2, max_size=2))
def test_a_comparison_reads_the_same_from_either_side(hits):
    rows = compared(dict(zip("ab", hits, strict=True)))
    one, other = rows["a", "b"], rows["b", "a"]
    assert (one["gain"], one["gain_low"]) == pytest.approx((-other["gain"], -other["gain_high"]))
    assert {one["outcome"], other["outcome"]} in ({"better", "worse"}, {"too close to tell"})


def test_the_leaderboard_scores_the_caption_that_users_get(run, cli, videos):
    [ranked] = column(run("captions", thresholds=[0.8]), "SELECT caption FROM captions")
    assert [line["caption"] for line in json_lines(cli("caption", videos / "d.mp4").out)] == [
        ranked
    ]


def test_adapters_of_two_thresholds_meet_and_a_merged_one_keeps_its_ancestry(
    run, tiny_model, tmp_path
):
    settings = {
        "thresholds": [0.1, 0.9],
        "roles": {"captioner": str(tiny_model)},
        "reflection": {"dimensions": ["background", "detailed"], "least_gap": 0.0},
    }
    export("merged", run("dpo_checkpoint", **settings), tmp_path / "tuned", 0.9)
    settings["roles"]["ranked"] = [str(tmp_path / "tuned")]
    pipeline = run("leaderboard", **settings)
    assert column(pipeline, "SELECT count(DISTINCT path) FROM dpo_checkpoint") == [2]
    met = "SELECT threshold, other FROM comparisons WHERE model = 'dpo' AND other LIKE 'dpo%'"
    assert sorted(map(tuple, pipeline.query(met).values())) == [(0.1, "dpo@0.9"), (0.9, "dpo@0.1")]
    recalled = "SELECT list(text ORDER BY text) FROM judgements WHERE side = 'recall'"
    references = column(pipeline, f"{recalled} AND threshold = 0.9 GROUP BY model")
    assert references == 4 * references[:1]
    shared = "SELECT DISTINCT shared_models FROM leaderboard WHERE kind = 'model'"
    [roles] = column(pipeline, shared)
    assert {"verifier_1", "verifier_2"} <= {role.partition(":")[0] for role in roles}
    assert tiny_model.name in json.loads((tmp_path / "tuned/ancestors.json").read_text())[0]
