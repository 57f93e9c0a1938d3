import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.roles import Verifier
from autocaption_dagster.rows import KeyPoint, Verdict
from autocaption_dagster.search.calibration import choose_cutoffs, held_out, summary
from autocaption_dagster.search.claims import CheckedClaim, Claim
from autocaption_dagster.search.stillness import measure
from autocaption_dagster.search.verification import verify
from autocaption_dagster.video.video import Video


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


@pytest.fixture
def film(tmp_path):
    def film(pan):
        """A square crosses a speckled wall, and the camera pans by so many pixels a frame."""
        wall = (
            np.random.default_rng(0)
            .integers(0, 255, (24, 48, 3), np.uint8)
            .repeat(4, 0)
            .repeat(4, 1)
        )
        with av.open(str(path := tmp_path / f"{pan}.mp4"), "w") as container:
            stream = container.add_stream("libx264", 5)
            stream.codec_context.width = stream.codec_context.height = 96
            for step in range(10):
                picture = wall[:, pan * step : pan * step + 96].copy()
                picture[30:60, 6 * step : 6 * step + 30] = 255
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            container.mux(stream.encode())
        return Video.from_file(path)

    return film


def test_pixels_settle_only_what_they_show(film):
    settled = {
        "The camera stays still.": True,
        "The camera holds the same view throughout.": True,
        "The camera does not move.": True,
        "The camera slowly pans to the left.": False,
        "The camera is not still.": None,
        "The camera stays still as a cat flies past.": None,
        "The camera is tilted up.": None,
        "The dog moves towards the camera.": None,
    }
    still, panning = film(0), film(1)
    assert {claim: measure(claim, still) for claim in settled} == settled
    assert {measure(claim, panning) for claim in settled} == {None}


def test_a_verifier_leaves_movement_to_the_pixels_only_if_set_to(film, roles, scripted):
    roles.verifiers = [Verifier("a", scripted, 0, True), Verifier("b", scripted, 0)]
    [point] = roles.run(verify(["The camera pans left."], film(0), roles))
    assert [(v.accepted, v.margin is None) for v in point.verdicts] == [
        (False, True),
        (True, False),
    ]
