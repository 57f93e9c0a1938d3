"""From frames to measurements: cuts first, then each shot's camera, then what moves before it."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import cv2
import numpy as np

from autocaption_dagster.measurement.blobs import find_blobs, is_frozen
from autocaption_dagster.measurement.camera import camera_spans, unbroken, windows_of
from autocaption_dagster.measurement.cuts import find_cuts
from autocaption_dagster.measurement.flow import detail
from autocaption_dagster.measurement.linking import Chain, link
from autocaption_dagster.measurement.results import TRAVEL, Measurements, Span, Track
from autocaption_dagster.measurement.tracks import prominence, to_tracks, untravelled
from autocaption_dagster.video.frames import Frames

_SHORTEST_SIDE = 48
_MOST_TRACKS = 32


def analyse(frames: Frames) -> Measurements:
    shown = dict(zip(frames.times, frames.images, strict=True))  # A slow video repeats pictures.
    times, duration_s, size = list(shown), frames.duration_s, frames.images[0].size
    if len(times) < 2 or min(size) < _SHORTEST_SIDE:
        return _nothing_known(duration_s)
    colours = [np.asarray(image.resize(size)) for image in shown.values()]
    greys = [cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) for colour in colours]
    details = list(map(detail, greys))

    starts, doubtful = find_cuts(greys, details)
    cuts = [(times[start - 1] + times[start]) / 2 for start in starts]
    one_shot = not starts and not doubtful
    camera: list[Span] = []
    possible: list[Span] = []
    shots = zip(pairwise([0, *starts, len(times)]), pairwise([0, *cuts, duration_s]), strict=True)
    for (first, end), (start_s, end_s) in shots:
        windows = windows_of(greys[first:end], details[first:end], times[first:end], start_s, end_s)
        certain, maybe = camera_spans(windows)
        camera += certain
        possible += maybe
        one_shot = one_shot and unbroken(windows)

    chains: list[Chain] = []
    tracks: list[Track] = []
    for span in camera:
        own = slice(bisect_left(times, span.start_s), bisect_right(times, span.end_s))
        if span.move == "still" and len(times[own]) > 1:
            chains += (linked := link(find_blobs(colours[own], details[own], times[own])))
            tracks += to_tracks(linked, times[own][1], times[own][-1])

    watched = all(span.move == "still" for span in camera)
    return Measurements(
        duration_s,
        tuple(sorted(camera, key=lambda span: (span.start_s, -span.amount))),
        tuple(cuts),
        tuple(sorted(tracks, key=prominence, reverse=True)[:_MOST_TRACKS]),
        tuple(possible),
        one_shot,
        frozen=watched and is_frozen(colours),
        untravelled=untravelled(chains) if watched else frozenset(),
    )


def _nothing_known(duration_s: float) -> Measurements:
    possible = tuple(Span(move, 0, duration_s) for move in (*TRAVEL, "still", "shaky", "roll"))
    camera = (Span("unknown", 0, duration_s),)
    return Measurements(duration_s, camera, (), (), possible, False, False, frozenset())
