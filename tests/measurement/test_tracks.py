from pathlib import Path

import numpy as np
import pytest

import autocaption_dagster
from autocaption_dagster.measurement import measure, propose_for, settle
from autocaption_dagster.video.video import Video


def ways(track):
    return [leg.direction for leg in track.legs]


def test_a_crossing_thing_enters_travels_and_leaves(studio):
    measured = measure(studio.film(lambda t: studio.thing(studio.view(), 1.2 - 1.4 * t)))
    [track] = measured.tracks
    assert [proposal.text for proposal in propose_for(track, "a red box")] == [
        "A red box moves from right to left.",
        "A red box enters the frame from the right.",
        "A red box leaves the frame at the left.",
    ]
    assert settle("A box slides from left to right.", measured) is False
    assert settle("A giraffe walks from right to left.", measured) is None
    assert settle("Nothing moves.", measured) is False


def test_things_that_pass_each_other_keep_their_tracks(studio):
    def picture(t):
        return studio.thing(studio.thing(studio.view(), 0.1 + 0.8 * t, 0.35), 0.9 - 0.8 * t, 0.65)

    assert sorted(map(ways, measure(studio.film(picture)).tracks)) == [["left"], ["right"]]


@pytest.mark.parametrize(
    "pose",
    [
        lambda t: {"x": 0.5 + 0.05 * np.sin(12 * t)},
        lambda t: {"x": 0.5 + 0.15 * np.sin(16 * t)},
        lambda t: {"x": 0.5, "degrees": 200 * t},
    ],
)
def test_a_thing_that_sways_or_turns_has_no_direction(studio, pose):
    tracks = measure(studio.film(lambda t: studio.thing(studio.view(), **pose(t)))).tracks
    assert tracks and not any(propose_for(track, "a box") for track in tracks)


def test_a_change_of_light_is_no_track(studio):
    video = studio.film(lambda t: (studio.view() * (0.7 if 0.4 < t < 0.7 else 1)).astype(np.uint8))
    assert not measure(video).tracks and not measure(video).cuts


def test_nothing_moves_in_a_photograph(studio):
    measured = measure(studio.film(lambda t: studio.view()))
    assert settle("Nothing moves.", measured) and settle("A dog is running.", measured) is False


def test_the_park_has_a_walker_and_a_drop():
    clip = Path(autocaption_dagster.__file__).with_name("samples") / "park_walk_and_flip.mp4"
    walker, jumper = measure(Video.from_file(clip)).tracks[:2]
    assert ways(walker) == ["left"] and "down" in ways(jumper)
