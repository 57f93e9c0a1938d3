import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from autocaption_dagster import measurement
from autocaption_dagster.measurement import measure
from autocaption_dagster.measurement.flow import corners, follow
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.search import verification
from autocaption_dagster.video.frames import Rate


@pytest.fixture(scope="module")
def film(studio):
    return studio.film(lambda t: studio.thing(studio.view(), 1.2 - 1.4 * t))


@pytest.fixture
def measured(monkeypatch):
    """The videos that are measured, once for each time."""
    seen = []
    monkeypatch.setattr(verification, "measure", lambda video: seen.append(video) or measure(video))
    return seen


def in_a_new_run(video):
    with Pipeline() as pipeline:
        return pipeline.roles.run(verification.measurements_of(video, pipeline.roles))


def test_a_later_run_gets_the_very_same_without_measuring(film, measured):
    fresh, stored = in_a_new_run(film), in_a_new_run(film)
    assert stored == fresh and fresh.tracks[0].legs and fresh.untravelled and measured == [film]
    # 0 equals 0.0, but a table's hash tells them apart.
    assert json.dumps(asdict(stored), default=sorted) == json.dumps(asdict(fresh), default=sorted)


def test_other_corrections_or_another_version_are_measured_again(film, measured, monkeypatch):
    in_a_new_run(film)
    in_a_new_run(replace(film, corrections="mirrored"))
    monkeypatch.setattr(measurement, "VERSION", measurement.VERSION + 1)
    in_a_new_run(film)
    assert len(measured) == 3


@pytest.mark.parametrize(
    ("rate", "count"),
    [(Rate(2.5, range(2, 21)), 8), (Rate(0.1, range(2, 21)), 2), (Rate(10, range(2, 21)), 20)],
)
def test_a_rate_gives_the_frames_of_its_count(film, rate, count):
    assert film.sample(rate, 5000) == film.frames(count, 5000)


def test_a_point_is_followed_the_same_alone_or_among_lost_ones(studio):
    before, after = (studio.view(x)[..., 0].copy() for x in (0, 0.05))
    points = corners(before)
    points[::3] = np.nan
    alone = [follow(points[place : place + 1], before, after)[0] for place in range(len(points))]
    assert np.array_equal(follow(points, before, after), alone, equal_nan=True)
    assert np.isnan(alone[::3]).all() and np.isfinite(alone).any()
