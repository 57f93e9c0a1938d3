from itertools import pairwise

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from footage import RATE
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import faded, shot

from autocaption_dagster.video.clips import Shots
from autocaption_dagster.video.shots import shot_changes
from autocaption_dagster.video.thumbnails import Thumbnails, _thumbnail

A, B, C = shot(1, 5), shot(2, 5), shot(3, 5)
BLACK = np.zeros_like(A)


def thumbnails(*shots):
    frames = map(av.VideoFrame.from_ndarray, np.concatenate(shots))
    reformatter = VideoReformatter()
    pictures = np.stack([_thumbnail(frame, reformatter) for frame in frames])
    return Thumbnails(np.arange(len(pictures)) / RATE, pictures)


def between_bars(pictures):
    return np.pad(pictures, ((0, 0), (16, 16), (0, 0), (0, 0)))


@pytest.mark.parametrize(
    ("shots", "changes"),
    [
        pytest.param([A, B, C], [5, 10], id="cuts"),
        pytest.param([A // 6, B // 6], [5], id="dark"),
        pytest.param([between_bars(A), between_bars(B)], [5], id="bars"),
        pytest.param([A, B[:3], C], [5, 5.3], id="a very short shot"),
        pytest.param([faded(A, B, 1)], [4.5], id="a dissolve"),
        pytest.param([faded(faded(A, BLACK[:14], 0.6), B, 0.6)], [5.1], id="through black"),
        pytest.param([faded(faded(A, BLACK, 1), B, 1)], [4.9, 8.1], id="a black stretch"),
        pytest.param([A[:20], BLACK[:2] + 255, A[22:]], [], id="a flash"),
        pytest.param([A[:20], A[20:] // 2], [], id="a lamp goes out"),
        pytest.param([A[::4].repeat(4, axis=0)], [], id="repeated pictures"),
        pytest.param([A[:1]], [], id="one picture"),
    ],
)
def test_shots_change_at_cuts_and_fades_alone(shots, changes):
    assert shot_changes([thumbnails(*shots)]) == pytest.approx(changes, abs=0.35)


FILM = thumbnails(A, faded(B, C, 1), BLACK, A)


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(FILM.times)), max_size=12).map(sorted))
def test_shots_found_in_sections_are_those_found_at_once(edges):
    sections = map(Thumbnails, *(np.split(each, edges) for each in FILM), strict=True)
    assert shot_changes(sections) == shot_changes([FILM])


@given(st.lists(st.floats(0, 100)).map(sorted), st.floats(2, 100))
def test_clips_cover_the_file_within_their_limits(changes, duration):
    spans = Shots(changes, duration).spans(2, 10)
    assert spans[0].start_s == 0 and spans[-1].end_s == pytest.approx(duration, abs=0.00051)
    assert all(one.end_s == other.start_s for one, other in pairwise(spans))
    assert all(2 <= round(end - start, 3) <= 10 for start, end in spans)
