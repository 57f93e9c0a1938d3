"""Measurements put into words, as key points."""

from dataclasses import dataclass
from itertools import pairwise

from autocaption_dagster.measurement.results import TRAVEL, Measurements, Span, Track
from autocaption_dagster.measurement.settling import settle

_CAMERA = {
    "still": "holds still",
    "pan left": "pans to the left",
    "pan right": "pans to the right",
    "tilt up": "tilts up",
    "tilt down": "tilts down",
    "closer": "moves closer",
    "further": "pulls back",
    "shaky": "shakes",
}
# Up the picture may be away from the camera, so the words are of the frame and not of the world.
_TRAVELS = {
    "left": "moves from right to left",
    "right": "moves from left to right",
    "up": "moves towards the top of the frame",
    "down": "moves towards the bottom of the frame",
}
_STILL = "The camera stays still."
_MOSTLY_STILL = "The camera is still for most of the video."
_MINOR = 0.4  # A leg or a move so much shorter than the longest is not worth a sentence.
_MOST_SEQUENCES = 2


@dataclass(frozen=True)
class Proposal:
    text: str
    start_s: float | None = None  # None for the whole video.
    end_s: float | None = None


def propose(measurements: Measurements) -> list[Proposal]:
    """Key points on the camera and the cuts."""
    proposals = [Proposal(_STILL), Proposal("The video is one continuous shot.")]
    least = _MINOR * max((span.amount for span in measurements.camera), default=0)
    major = [
        span for span in measurements.camera if span.move not in TRAVEL or span.amount >= least
    ]
    for move in (*TRAVEL, "shaky"):
        if spans := [span for span in major if span.move == move]:
            longest = max(spans, key=lambda span: span.seconds)
            proposals.append(_timed(f"The camera {_CAMERA[move]}.", measurements, longest))
    turns = [
        (one, other)
        for one, other in pairwise(span for span in major if span.move in ("still", *TRAVEL))
        if one.move != other.move
        and abs(other.start_s - one.end_s) < min(one.seconds, other.seconds) / 2
        and other.start_s not in measurements.cuts
    ]
    for one, other in turns[:_MOST_SEQUENCES]:
        text = f"The camera {_CAMERA[one.move]}, and then {_CAMERA[other.move]}."
        proposals.append(Proposal(text, one.start_s, other.end_s))
    if cuts := measurements.cuts:
        text = "cuts to another shot" if len(cuts) == 1 else "cuts between several shots"
        proposals.append(Proposal(f"The video {text}.", cuts[0], cuts[-1]))
    # A subject may hide the background for a time, in which no move is seen.
    if (still := measurements.spans("still")) and settle(_STILL, measurements) is None:
        longest = max(still, key=lambda span: span.seconds)
        proposals.append(_timed(_MOSTLY_STILL, measurements, longest))
    return [each for each in _distinct(proposals) if settle(each.text, measurements)]


def propose_for(track: Track, subject: str) -> list[Proposal]:
    """Key points on a track, whose subject is a singular name such as "a man in a dark jacket"."""
    name = " ".join(subject.split()).rstrip(".")
    if not name:
        return []
    name = name[0].upper() + name[1:]
    longest = max((leg.distance for leg in track.legs), default=0)
    legs = [leg for leg in track.legs if leg.distance >= _MINOR * longest]
    proposals = [
        Proposal(f"{name} {_TRAVELS[leg.direction]}.", leg.start_s, leg.end_s) for leg in legs
    ]
    if track.enters:
        text = f"{name} enters the frame from the {track.enters}."
        proposals.append(Proposal(text, track.start_s, min(track.start_s + 1, track.end_s)))
    if track.leaves:
        text = f"{name} leaves the frame at the {track.leaves}."
        proposals.append(Proposal(text, max(track.end_s - 1, track.start_s), track.end_s))
    return _distinct(proposals)


def _timed(text: str, measurements: Measurements, span: Span) -> Proposal:
    whole = span.seconds >= measurements.duration_s
    return Proposal(text) if whole else Proposal(text, span.start_s, span.end_s)


def _distinct(proposals: list[Proposal]) -> list[Proposal]:
    by_text: dict[str, Proposal] = {}
    for proposal in proposals:
        by_text.setdefault(proposal.text, proposal)
    return list(by_text.values())
