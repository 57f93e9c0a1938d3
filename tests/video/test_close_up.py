import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from autocaption_dagster.video.close_up import CloseUp
from autocaption_dagster.video.frames import Frames
from autocaption_dagster.video.video import Video
from support import write_video

CORNER, MIDDLE = (0.0, 0.0, 0.05, 0.05), (0.5, 0.5, 0.55, 0.55)


@pytest.fixture
def video(tmp_path):
    return Video.from_file(write_video(tmp_path / "a.mp4"))


def test_a_close_up_shows_its_own_moments_and_places(video):
    frames = video.closer(CloseUp((0.25, 1.5), (CORNER, MIDDLE))).frames(8)
    assert frames.times == pytest.approx([0.2, 1.5])
    corner, middle = (image.getpixel((4, 4)) for image in frames.images)
    assert corner == pytest.approx((0, 0, 255), abs=20)
    assert middle == pytest.approx((150, 0, 0), abs=20)


def test_nothing_stored_for_one_view_is_served_for_another(video):
    closer = [video.closer(CloseUp((t,), (box,))) for t in (0.2, 1.0) for box in (CORNER, MIDDLE)]
    views = [video, *closer]
    assert len({view.cache_key for view in views}) == len(set(views)) == 5
    assert {view.whole for view in views} == {video}


sides = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)
boxes = st.tuples(sides, sides).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))


@given(st.integers(1, 300), st.integers(1, 300), boxes, boxes, st.integers(1, 10_000))
def test_crops_have_one_size_within_the_pixel_limit(width, height, first, second, pixels):
    frames = Frames(2 * [Image.new("L", (width, height), 255)], [0, 1], 2)
    images = CloseUp((0, 1), (first, second)).crop(frames, pixels).images
    [(side, same)] = {image.size for image in images}
    assert side == same and side**2 <= pixels
    assert all(image.getextrema() == (255, 255) for image in images)


def test_another_thing_is_painted_over_but_not_where_it_meets_the_one_shown():
    picture = Image.new("RGB", (100, 100))
    picture.paste((250, 0, 0), (60, 0, 100, 100))
    close_up = CloseUp((0,), ((0, 0, 0.7, 1),), (((0.6, 0, 1, 1),),))
    [image] = close_up.crop(Frames([picture], [0], 1), None).images
    assert [image.getpixel((x, 50)) for x in (65, 90)] == [(250, 0, 0), (100, 0, 0)]
    assert picture.getpixel((90, 50)) == (250, 0, 0)
