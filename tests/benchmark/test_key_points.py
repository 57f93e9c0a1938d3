import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.benchmark.key_points import keep_below, sift
from autocaption_dagster.benchmark.levels import farthest_first
from autocaption_dagster.rows import Candidate, KeyPoint, Verdict
from autocaption_dagster.settings.search import BenchmarkSettings
from support import column


@given(st.integers(0, 2**32 - 1), st.integers(1, 25), st.floats(0.01, 1))
def test_kept_points_are_unlike_each_other_and_each_dropped_one_has_a_kept_twin(
    seed, count, threshold
):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    levels, alike = farthest_first(vectors), vectors @ vectors.T
    kept = [i for i, (level, _) in enumerate(levels) if level < threshold]
    assert kept[0] == 0
    assert all(alike[i, j] < threshold + 1e-12 for i in kept for j in kept if i != j)
    assert all(alike[i, kept].max() >= threshold - 1e-12 for i in range(count))
    assert all(np.isclose(alike[i, twin], level) for i, (level, twin) in enumerate(levels[1:], 1))


def test_the_lower_threshold_is_inside_the_higher(run):
    pipeline = run("benchmark", thresholds=[0.7, 0.9])
    low, high = (
        set(column(pipeline, f"SELECT key_point_id FROM benchmark WHERE threshold = {threshold}"))
        for threshold in (0.7, 0.9)
    )
    assert low < high
    assert low == set(
        column(pipeline, "SELECT key_point_id FROM verified_key_points WHERE level < 0.7")
    )


def test_every_stated_point_is_kept_or_dropped_for_a_counted_reason(run):
    pipeline = run("benchmark", thresholds=[0.8])
    [stated] = column(pipeline, "SELECT sum(len(key_points)) FROM mcts_trees")
    [kept] = column(pipeline, "SELECT count(*) FROM benchmark")
    drops = dict(pipeline.query("SELECT reason, sum(count) FROM drops GROUP BY 1").values())
    assert stated == kept + sum(drops.values())
    assert {"stated before", "subjective", "near-duplicate"} < drops.keys()
    assert not column(pipeline, "SELECT text FROM benchmark WHERE text SIMILAR TO '.*(cat|cute).*'")


def test_only_what_is_verified_of_the_checklist_reaches_the_benchmark(run):
    pipeline = run("benchmark", search={"checklist": ["A crane lifts a beam.", "A boat sinks."]})
    sql = "SELECT DISTINCT text FROM benchmark WHERE text SIMILAR TO '.*(crane|sinks).*'"
    assert column(pipeline, sql) == ["A crane lifts a beam."]


def test_a_describers_wording_of_a_measured_point_is_left_out(roles):
    origins = {"The camera stays still.": "measured", "The camera remains stationary.": "search"}
    points = [
        Candidate("v", t, 1, False, t, KeyPoint.measured(t, True).verdicts, origin=origin)
        for t, origin in origins.items()
    ]
    sifted = roles.run(sift(points, roles, BenchmarkSettings()))
    assert [point.reason for point in sifted] == [None, "repeats a measured point"]


def test_a_point_stated_once_needs_a_wider_margin(run):
    passed = (
        "SELECT DISTINCT mentions > 1 FROM verified_key_points WHERE passed AND origin = 'search'"
    )
    passed += " ORDER BY 1"
    assert column(run("benchmark", benchmark={"lone_margin": 1}), passed) == [False, True]
    assert column(run("benchmark", benchmark={"lone_margin": 9}), passed) == [True]


def test_a_key_point_keeps_its_id_when_the_search_is_redone(run):
    before, after = (
        {(v, text): key for v, text, key in run("benchmark", seed=seed).query(
            "SELECT video_id, text, key_point_id FROM verified_key_points").values()}
        for seed in (0, 1)
    )  # fmt: skip
    assert {before[point] == after[point] for point in before.keys() & after.keys()} == {True}
    assert len(set(before.values())) == len(before)


def test_a_point_that_displaces_an_overall_point_counts_as_overall():
    points = [
        Candidate("v", key, 1, overall, key, [], 1, "object", True, None, level, twin)
        for key, level, twin, overall in [
            ("a", 0, None, False),
            ("b", 0.1, "a", False),
            ("c", 0.85, "a", False),
            ("d", 0.95, "c", True),
        ]
    ]
    for threshold, overall in [(0.8, ["a"]), (0.9, ["c"]), (0.99, ["d"])]:
        rows = keep_below(threshold, points, "train").rows
        assert [row.key_point_id for row in rows if row.overall] == overall


def test_true_points_that_sound_like_rivals_are_all_kept(roles):
    texts = [
        "The left ball is red.",
        "The right ball is blue.",
        "The player is wearing a red shirt.",
        "The player is wearing a blue shirt.",
        "The scene is set indoors.",
        "The scene is set outdoors.",
    ]
    verdicts = [Verdict("v", True, 2.0, 0.0)]
    points = [Candidate("v", text, 1, False, text, verdicts, mentions=1) for text in texts]
    sifted = roles.run(sift(points, roles, BenchmarkSettings()))
    assert [point.text for point in sifted if point.passed] == texts


def test_measured_points_displace_their_twins_but_never_each_other(roles):
    measured = ["A dog moves from left to right.", "A dog moves from right to left."]
    verdicts = [Verdict("v", True, 9.0, 0.0)]
    points = [Candidate("v", "", 1, False, "The dog moves from left to right.", verdicts)] + [
        Candidate("v", t, 2, False, t, KeyPoint.measured(t, True).verdicts, origin="measured")
        for t in measured
    ]
    sifted = roles.run(sift(points, roles, BenchmarkSettings()))
    assert [row.text for row in keep_below(0.8, sifted, "train").rows] == measured


def test_one_verifier_may_make_up_for_another_and_an_action_needs_less(roles):
    margins = {
        "The dog is brown.": (0.2, 4.0),
        "The cat is gray.": (1.5, 1.5),
        "The fox is red.": (-0.1, 9.0),
        "A dog runs.": (1.5, 1.5),
        "A cat runs.": (0.5, 1.0),
    }
    points = [
        Candidate("v", t, 1, False, t, [Verdict("v", m > 0, m, 0.0) for m in each], 5)
        for t, each in margins.items()
    ]
    settings = BenchmarkSettings(mean_margin=2, action_margin=1)

    def passed(*more):
        return [p.text for p in roles.run(sift([*points, *more], roles, settings)) if p.passed]

    travel = KeyPoint.measured("A dog moves from left to right.", True)
    seen = Candidate("v", "t", 2, False, travel.text, travel.verdicts, 1, origin="measured")
    assert passed() == ["The dog is brown."]
    assert passed(seen) == ["The dog is brown.", "A dog runs.", travel.text]
    roles.measures = False
    assert passed() == ["The dog is brown.", "A dog runs."]


def test_a_point_must_clear_every_cutoff_by_the_margin(roles):
    margins = {"A dog runs.": (1.6, -0.4), "A cat runs.": (1.4, 3.0), "A fox runs.": (3.0, -0.6)}
    points = [
        Candidate("v", t, 1, False, t, [Verdict("a", True, a, 1.0), Verdict("b", True, b, -1.0)], 5)
        for t, (a, b) in margins.items()
    ]
    sifted = roles.run(sift(points, roles, BenchmarkSettings(margin=0.5)))
    assert [point.reason for point in sifted] == [None, "barely verified", "barely verified"]


def test_a_point_that_another_entails_is_its_twin_at_every_threshold(roles):
    texts = ["There is a dog.", "A dog is running.", "A brown dog is running on a beach."]
    texts += ["The brown dog is running on a beach.", "There is a kite."]
    points = [
        Candidate("v", text, 1, not place, text, [Verdict("v", True, 9.0 - place, 0.0)])
        for place, text in enumerate(texts)
    ]
    sifted = roles.run(sift(points, roles, BenchmarkSettings(entailed_twins=True)))
    kept = keep_below(1.0, sifted, "train")
    assert [(row.text, row.overall) for row in kept.rows] == [(texts[2], True), (texts[4], False)]
    assert kept.drops["near-duplicate"] == 3


def verified(margins):
    return [
        Candidate("v", text, 1, False, text, [Verdict("v", margin > 0, margin, 0.0)])
        for text, margin in margins.items()
    ]


def test_a_camera_move_or_a_cut_is_not_taken_on_the_verifiers_word(roles):
    texts = ["The camera is following the dog.", "The scene shifts to a close-up of a hand."]
    texts += ["The shot is a close-up.", "A dog walks to the left."]
    sifted = roles.run(sift(verified(dict.fromkeys(texts, 9.0)), roles, BenchmarkSettings()))
    assert [point.passed for point in sifted] == [False, False, True, True]
    roles.measures = False
    assert all(point.passed for point in roles.run(sift(sifted, roles, BenchmarkSettings())))


def test_the_filter_keeps_every_measured_point(roles):
    texts = ["The camera pulls back.", "A cute dog moves from left to right."]
    points = [
        Candidate("v", t, 1, False, t, KeyPoint.measured(t, True).verdicts, origin="measured")
        for t in texts
    ]
    sifted = roles.run(sift(points, roles, BenchmarkSettings()))
    assert [(p.passed, p.category) for p in sifted] == [(True, "camera"), (True, "action")]


def test_a_video_of_which_little_passes_gets_no_key_point(roles):
    def reasons(refused):
        margins = {"A dog runs.": 9.0} | {f"Cat {n} runs.": -1.0 for n in range(refused)}
        settings = BenchmarkSettings(least_passed=0.1)
        return roles.run(sift(verified(margins), roles, settings))[0].reason

    assert (reasons(9), reasons(10)) == (None, "the models do not understand the video")
