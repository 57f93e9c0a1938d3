from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autocaption_dagster.evaluation.autodq import autodq, average
from autocaption_dagster.evaluation.intervals import bootstrap, share, wilson
from autocaption_dagster.evaluation.scores import OVERALL, Reference, Tally
from autocaption_dagster.evaluation.vdcscore import vdcscore


def rows(precision="", recall="", category="object"):
    """Each letter is a judgement: y, n, or ? for a failure."""
    return [
        {"side": side, "category": category, "entailed": {"y": True, "n": False}.get(letter)}
        for side, letters in (("precision", precision), ("recall", recall))
        for letter in letters
    ]


def tally(*videos, category=OVERALL, group=None):
    references = [Reference(str(i), [], group=group and group(i)) for i in range(len(videos))]
    judged = defaultdict(list, {str(i): own for i, own in enumerate(videos)})
    return Tally.of(judged, references, category)


def test_scores_are_micro_averaged_overall_and_by_category():
    videos = rows("yn", "y"), rows("yyyn", "nnny", "action")
    scores = tally(*videos).scores()
    assert (scores["precision"], scores["recall"]) == (4 / 6, 2 / 5)
    assert scores["f1"] == pytest.approx(0.5)
    assert tally(*videos, category="action").scores()["recall"] == 1 / 4
    assert tally(*videos, category="camera").scores()["f1"] is None


def test_a_failed_judgement_stays_in_the_total_and_a_failed_run_has_no_score():
    some = tally(rows("y?", "y???")).scores()
    assert (some["precision"], some["recall"], some["failed"]) == (0.5, 0.25, 4)
    none = tally(rows("??", "??")).scores()
    assert [none[key] for key in ("precision", "recall", "f1", "f1_low")] == [None] * 4


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text("yn", max_size=5), st.text("yn", min_size=1)), min_size=1))
def test_the_interval_holds_the_score_and_a_model_gains_nothing_on_itself(videos):
    counted = tally(*(rows(*video) for video in videos))
    scores, gain = counted.scores(), counted.gain_over(counted)
    assert 0 <= scores["f1_low"] <= scores["f1"] + 1e-9 <= scores["f1_high"] + 2e-9 <= 1 + 2e-9
    assert (gain["gain_low"], gain["gain_high"]) == ((0, 0) if len(videos) >= 5 else (-1, 1))


def test_clips_of_one_source_count_as_one():
    videos = [rows("y", "yyyy" if i // 5 % 2 else "ynnn") for i in range(40)]
    alone, grouped = tally(*videos).scores(), tally(*videos, group=lambda i: str(i // 5)).scores()
    assert grouped["f1_high"] - grouped["f1_low"] > 2 * (alone["f1_high"] - alone["f1_low"])
    assert alone["note"] is None and "Only 8" in grouped["note"]
    assert "Too few" in tally(*videos, group=lambda _: "one").scores()["note"]


def test_a_paired_difference_shows_a_gain_that_overlapping_intervals_hide():
    base = tally(*(rows("y", "y" * i + "n" * (20 - i)) for i in range(20)))
    better = tally(*(rows("y", "y" * (i + 1) + "n" * (19 - i)) for i in range(20)))
    assert better.scores()["f1_low"] < base.scores()["f1"]
    assert better.gain_over(base)["gain_low"] > 0


def test_the_interval_covers_the_truth_about_as_often_as_it_says_with_few_groups():
    random, groups = np.random.default_rng(0), list("abcdef")

    def covers():
        counts = np.column_stack([random.binomial(20, random.beta(4, 4, 6)), np.full(6, 20.0)])
        low, high = bootstrap(counts, groups, lambda total: share(total[:, 0], total[:, 1]))
        return low <= 0.5 <= high

    assert sum(covers() for _ in range(100)) >= 88
    assert wilson(8, 10) == pytest.approx((0.490, 0.943), abs=1e-3)


def test_autodq_averages_as_the_published_dream_1k_table_does():
    recalls, precisions = [0.355, 0.448, 0.379, 0.471, 0.323], [0.374, 0.437, 0.486, 0.439, 0.365]
    overall = average(
        [{"precision": p, "recall": r} for p, r in zip(precisions, recalls, strict=True)]
    )
    assert overall == pytest.approx({"recall": 0.395, "precision": 0.420, "f1": 0.407}, abs=5e-4)


def test_autodq_weighs_subsets_alike_and_gives_no_events_no_credit():
    judged = {"1": rows("y", "y"), "2": rows("", "nnnn"), "3": rows("yn", "yyyn")}
    videos = [
        Reference(video, [], genre=subset) for video, subset in zip("123", "aab", strict=True)
    ]
    scores = autodq(judged, videos)
    assert (scores["precision"], scores["recall"]) == (0.5, (0.5 + 0.75) / 2)


def test_vdcscore_keeps_the_videos_that_score_zero():
    judged = {"1": [{"entailed": True, "score": 4}], "2": 3 * [{"entailed": False, "score": 0}]}
    scores = vdcscore(judged, [Reference(video, []) for video in judged])
    assert (scores["accuracy"], scores["score"]) == (0.5, 2)
