from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autocaption_dagster.measurement import Measurements, Span, propose, settle
from autocaption_dagster.measurement.results import TRAVEL


def filmed(*moves, cuts=()):
    """Two seconds of each move."""
    spans = [Span(move, 2 * i, 2 * i + 2, 0.2 * (move in TRAVEL)) for i, move in enumerate(moves)]
    anything = (*TRAVEL, "still", "shaky", "roll")
    doubts = [replace(s, move=move) for s in spans if s.move == "unknown" for move in anything]
    one_shot = not cuts and not doubts
    return Measurements(
        2 * len(moves), tuple(spans), cuts, (), (*spans, *doubts), one_shot, False, frozenset()
    )


VIDEOS = {
    "still": filmed("still"),
    "left": filmed("pan left"),
    "left, closer": filmed("pan left", "closer"),
    "still, left": filmed("still", "pan left"),
    "shaky": filmed("shaky"),
    "cut": filmed("still", "still", cuts=(2,)),
}
# A letter for each of those videos: true, false, or a dash for an abstention.
CLAIMS = """
TFFFFT The camera stays still.
TFFFFT The camera doesn't move at all.
TFFFFT The camera is still for most of the video.
FTTTTF The camera is not static.
TFFFFF The camera keeps the same framing.
T---FT The video is shot from a tripod.
F---TF The footage is handheld.
FTTTFF The camera slowly pans to the left.
F---FF The camera quickly pans to the left.
FTFFFF The camera sweeps from right to left throughout.
TFFFTT The camera never pans left.
FFFFFF The camera pans from left to right.
FFTFFF The camera pans left and then pushes in.
FFTFFF The camera zooms in after it pans left.
FFTFFF After the camera pans left, it zooms in.
FFTFFF Before it zooms in, the camera pans left.
FFFFFF The camera zooms in first and pans left afterwards.
FFTFFF The camera pans left and zooms in afterwards.
FFFFFF The camera zooms in, then pans left.
FFFTFF The camera is still at first, then pans left.
FTFTFF At the end, the camera pans left.
FTFTFF The camera pans left without zooming.
F---FF The camera pans left to reveal a dog.
F---FF A dog barks as the camera pans left.
F----F The camera follows the dog.
F----F The camera moves down the street.
F----F The camera is still moving around the dog.
-FF-F- The camera stays still as a cat flies past.
FFFFF- The scene changes to a beach.
FFFFF- The scene then shifts to a street.
FFFFFT The video cuts to another shot.
TTTTTF The video is a single, continuous shot.
TTTTTF There are no cuts.
------ The camera is tilted up.
------ The camera looks down at the stream.
------ The camera stays fixed on the dog.
------ The camera pans left or right.
------ The camera does not move closer to the dog.
------ The camera is not moving quickly.
------ The dog moves towards the camera.
------ The man picks up the camera and moves left.
------ The camera shows a man who stands and moves left.
------ There is a camera on a tripod.
------ There is a pan to the left.
------ There is a tripod.
------ A woman cuts a cake.
------ The water is still.
------ The scene is still.
------ Camera movement is absent.
------ The view is cut off by a wall.
------ The shot is a close up.
------ The scene changes from day to night.
------ The camera tracks are on the floor.
"""


@pytest.mark.parametrize("line", CLAIMS.strip().splitlines())
def test_claims_are_settled_only_as_far_as_they_are_measured(line):
    expected, claim = line.split(maxsplit=1)
    letters = {True: "T", False: "F", None: "-"}
    assert "".join(letters[settle(claim, video)] for video in VIDEOS.values()) == expected
    assert settle(claim, filmed("unknown")) is None


def test_what_is_unknown_is_not_refuted():
    half = filmed("pan left", "unknown")
    assert settle("The camera pans left.", half) is True
    for claim in ("The camera tilts up.", "The camera pans left throughout.", "It never zooms."):
        assert settle(claim, half) is None


def test_proposals_say_what_was_measured():
    assert [(p.text, p.start_s, p.end_s) for p in propose(VIDEOS["still, left"])] == [
        ("The video is one continuous shot.", None, None),
        ("The camera pans to the left.", 2, 4),
        ("The camera holds still, and then pans to the left.", 0, 4),
    ]
    assert "The video cuts to another shot." in [p.text for p in propose(VIDEOS["cut"])]
    for move in (*TRAVEL, "shaky", "still"):
        assert len(propose(filmed(move))) == 2
    assert not propose(filmed("unknown"))


def test_a_camera_that_is_seen_to_be_still_for_a_time_is_not_said_to_stay_so():
    assert [(p.text, p.start_s, p.end_s) for p in propose(filmed("unknown", "still", "still"))] == [
        ("The camera is still for most of the video.", 2, 4)
    ]
    assert not propose(filmed("unknown", "unknown", "still"))


WORDS = sorted({word for line in CLAIMS.splitlines() for word in line.split()[1:]})
TEXTS = st.text() | st.lists(st.sampled_from([*WORDS, ",", "and", "nothing"])).map(" ".join)


@settings(max_examples=1000)
@given(TEXTS)
def test_no_text_crashes_it_or_is_settled_with_nothing_known(text):
    assert {settle(text, video) for video in VIDEOS.values()} <= {True, False, None}
    assert settle(text, filmed("unknown")) is None


@given(st.sampled_from(CLAIMS.strip().splitlines()), st.integers(1, 12))
def test_a_word_that_is_not_read_is_never_confirmed(line, place):
    words = line.split()[1:]
    text = " ".join([*words[:place], "giraffe", *words[place:]])
    assert not any(settle(text, video) for video in VIDEOS.values())
