import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.rows import KeyPoint, Verdict
from autocaption_dagster.search.calibration import choose_cutoffs, held_out, summary
from autocaption_dagster.search.claims import CheckedClaim, Claim


@given(st.lists(st.tuples(st.integers(-30, 30), st.booleans()), min_size=1, max_size=30))
def test_one_verifiers_cutoff_passes_the_most_true_claims_at_the_precision(claims):
    margins, labels = (
        np.array([[m / 10 + 0.05] for m, _ in claims]),
        np.array([t for _, t in claims]),
    )
    options = [margins[:, 0] >= least for least in margins[:, 0]]
    precise = [(passed & labels).sum() for passed in options if labels[passed].mean() >= 0.75]
    passed = margins[:, 0] > choose_cutoffs(margins, labels, 0.75)[0]
    assert not precise or (
        (passed & labels).sum() == max(precise) and labels[passed].mean() >= 0.75
    )


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3), st.booleans()), min_size=1))
def test_two_verifiers_cutoffs_are_the_best_of_all_pairs(claims):
    margins, labels = np.array(claims)[:, :2] + 0.05, np.array([claim[2] for claim in claims])
    options = [(margins > (a, b)).all(axis=1) for a in range(-3, 4) for b in range(-3, 4)]
    precise = [(p & labels).sum() for p in options if p.any() and labels[p].mean() >= 0.75]
    passed = (margins > choose_cutoffs(margins, labels, 0.75)).all(axis=1)
    assert not precise or (passed & labels).sum() == max(precise)


def test_a_group_has_no_say_in_its_own_cutoffs():
    margins, labels = np.array([[0.0], [2], [3], [5]]), np.array([False, True, False, True])
    assert list(held_out(margins, labels, list("aabb"), 1)) == [False, False, True, True]


def test_cutoffs_are_suggested_for_the_verifiers_that_have_margins():
    def point(margin):
        return KeyPoint("", [], [Verdict("a", True, margin, 0), Verdict("b", True, None, 0)], True)

    claims = [Claim(None, "", label, group, {}) for group in "xy" for label in (True, False)]
    checked = list(map(CheckedClaim, claims, map(point, (2.0, 0.42, 3.0, 0.48)), strict=True))
    lines = list(summary(checked, 0.9))
    assert lines[1].endswith(": a 0.5") and "left out of the choice: precision 1.000" in lines[3]


def test_measured_claims_stand_at_any_cutoff():
    asked = [[Verdict("a", True, m, 0), Verdict("b", True, 1.0, 0)] for m in (2.0, 0.42)]
    verdicts = [[Verdict("measurement", True, None, 0)], *asked]
    checked = [
        CheckedClaim(Claim(None, "", label, "x", {}), KeyPoint("", [], given, True))
        for label, given in zip((True, True, False), verdicts, strict=True)
    ]
    lines = list(summary(checked, 0.9))
    assert lines[1] == "Measurement settled 1 of them, and 1 as they are labelled."
    assert ": a 0.5, b" in lines[2] and "precision 1.000 (2 of 2)" in lines[3]
    assert "takes true and false claims" in list(summary(checked[:1], 0.9))[-1]
