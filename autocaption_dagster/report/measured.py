"""A video's measurements, as its page draws them."""

from autocaption_dagster.measurement.results import Measurements, Track
from autocaption_dagster.rows import Row


def shown(measurements: Measurements) -> Row:
    return {
        "camera": [vars(span) for span in measurements.camera if span.move != "unknown"],
        "cuts": measurements.cuts,
        "tracks": [_track(track) for track in measurements.tracks if track.legs],
    }


def _track(track: Track) -> Row:
    return {
        "start_s": track.start_s,
        "end_s": track.end_s,
        "legs": list(map(vars, track.legs)),
        "boxes": [[round(n, 3) for n in (box.time_s, *box.sides)] for box in track.boxes],
    }
