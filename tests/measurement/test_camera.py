import subprocess
import sys

import cv2
import numpy as np
import pytest

from autocaption_dagster.measurement import measure, propose, settle


def moves(video):
    return [span.move for span in measure(video).camera]


@pytest.mark.parametrize(
    ("move", "view"),
    [
        ("still", lambda t: {}),
        ("pan left", lambda t: {"x": -0.4 * t}),
        ("pan right", lambda t: {"x": 0.4 * t}),
        ("tilt up", lambda t: {"y": -0.4 * t}),
        ("tilt down", lambda t: {"y": 0.4 * t}),
        ("closer", lambda t: {"zoom": 1 + 0.4 * t}),
        ("further", lambda t: {"zoom": 1.4 - 0.4 * t}),
        ("shaky", lambda t: {"x": 0.015 * np.sin(60 * t), "y": 0.015 * np.sin(47 * t)}),
    ],
)
def test_neither_a_banner_nor_a_crossing_subject_hides_the_move(studio, move, view):
    def picture(t):
        shown = studio.thing(studio.view(**view(t)), t, 0.4)
        shown[-26:] = studio.view(wall=1)[-26:]
        return shown

    assert moves(studio.film(picture)) == [move]


def test_a_large_subject_on_a_plain_ground_is_no_camera_move(studio):
    video = studio.film(lambda t: studio.thing(studio.view() * 0 + 90, 0.3 + 0.4 * t, size=0.45))
    assert moves(video) == ["unknown"]
    for claim in ("The camera pans left.", "The camera is still.", "The camera moves."):
        assert settle(claim, measure(video)) is None


def test_a_few_marks_on_a_plain_backdrop_show_whether_the_camera_is_still(studio):
    def film(drift):
        def picture(t):
            shown = studio.view() * 0 + 200
            for x, y in ((50, 50), (140, 70)):
                cv2.circle(shown, (round(x + drift * t), y), 9, (40, 40, 160), -1)
            return studio.thing(shown, 0.2 + 0.6 * t, 0.8)

        return studio.film(picture)

    assert moves(film(0)) == ["still"]
    assert [leg.direction for leg in measure(film(0)).tracks[0].legs] == ["right"]
    assert "still" not in moves(film(30))


def test_moves_have_their_times_and_order(studio):
    video = studio.film(lambda t: studio.view(min(t, 0.5), -max(t - 0.5, 0)))
    assert {
        (p.text, round(p.start_s or 0), round(p.end_s or 0)) for p in propose(measure(video))
    } >= {
        ("The camera pans to the right, and then tilts up.", 0, 3),
        ("The video is one continuous shot.", 0, 0),
    }
    first, second = measure(video).camera
    assert (first.end_s, second.start_s) == pytest.approx((1.5, 1.5), abs=0.55)


def test_a_cut_is_found_and_is_no_camera_move(studio):
    video = studio.film(lambda t: studio.view(wall=int(t > 0.5)))
    assert measure(video).cuts == pytest.approx([1.5], abs=0.11)
    assert moves(video) == ["still", "still"]


def test_a_dissolve_is_not_one_shot_and_a_flash_is_no_cut(studio):
    def dissolve(t):
        share = np.clip(2 * t - 0.5, 0, 1)
        return (studio.view() * (1 - share) + studio.view(wall=1) * share).astype(np.uint8)

    flash = studio.film(lambda t: studio.view() | np.uint8(255 * (0.49 < t < 0.53)))
    assert settle("The scene changes to a beach.", measure(studio.film(dissolve))) is None
    assert not measure(flash).cuts


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_videos_are_measured(studio, frames):
    measured = measure(studio.film(lambda t: studio.view(), frames))
    assert settle("The camera pans left.", measured) is not True


def test_a_flat_video_settles_nothing_on_the_camera(video):
    assert moves(video) == ["unknown"]


def test_measuring_again_gives_the_same(studio):
    video = studio.film(lambda t: studio.thing(studio.view(0.3 * max(t, 0.5)), t))
    assert measure.__wrapped__(video) == measure(video)


def test_opencv_is_not_imported_until_a_video_is_measured():
    code = "import sys, autocaption_dagster.measurement; sys.exit('cv2' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_picture_that_turns_about_a_point_off_its_centre_is_no_pan(studio):
    def turning(t):
        wide = studio.view(zoom=0.4)
        matrix = cv2.getRotationMatrix2D((96, 84), 60 * t, 2.5)
        return cv2.warpAffine(wide, matrix, wide.shape[1::-1])

    video = studio.film(turning)
    assert moves(video) == ["unknown"]
    assert settle("The camera is still.", measure(video)) is not True
