"""Blobs linked over time into tracks, and the ways that those travel."""

from collections.abc import Iterator, Sequence

import numpy as np

from autocaption_dagster.measurement.linking import APART, Array, Chain, gap
from autocaption_dagster.measurement.results import Box, Direction, Edge, Leg, Track

_SHORTEST_S, _FEWEST_BLOBS = 0.45, 4
_MARGIN = 0.03  # A box so near an edge touches it.
_CLEAR, _FAINT = 0.12, 0.04
_SMALLEST = 0.002  # Of the picture. A smaller box is as likely a glint or a leaf.
_CROSSING_S = 1.0  # How long a thing may take to cross an edge, beyond its leg.
_SWAYS = 3  # Legs to and fro.
_WAYS: dict[Direction, tuple[int, int]] = {  # The axis, and the sign along it.
    "left": (0, -1),
    "right": (0, 1),
    "up": (1, -1),
    "down": (1, 1),
}
_BEHIND: dict[Direction, Edge] = {"left": "right", "right": "left", "up": "bottom", "down": "top"}
_AHEAD: dict[Direction, Edge] = {"left": "left", "right": "right", "up": "top", "down": "bottom"}


def to_tracks(chains: Sequence[Chain], start_s: float, end_s: float) -> Iterator[Track]:
    """The times are those of the frames in which a blob could first and last be seen."""
    for chain in chains:
        boxes = tuple(Box(blob.time_s, *blob.sides.tolist()) for blob in chain)
        first, last = boxes[0], boxes[-1]
        if len(chain) < _FEWEST_BLOBS or last.time_s - first.time_s < _SHORTEST_S:
            continue
        if _is_part(chain, chains):
            continue
        legs = sorted((*_legs(chain, 0), *_legs(chain, 1)), key=lambda leg: leg.start_s)
        typical = np.median([box.area for box in boxes])
        # At either end of the span, a thing at an edge may be only cut off by it.
        comes = first.time_s > start_s or first.area < typical / 2
        goes = last.time_s < end_s or last.area < typical / 2
        early = (_BEHIND[leg.direction] for leg in legs if leg.start_s < first.time_s + _CROSSING_S)
        late = (_AHEAD[leg.direction] for leg in legs if leg.end_s > last.time_s - _CROSSING_S)
        yield Track(
            boxes,
            tuple(legs),
            enters=next((edge for edge in early if comes and _touches(first, edge)), None),
            leaves=next((edge for edge in late if goes and _touches(last, edge)), None),
        )


def prominence(track: Track) -> tuple[bool, float]:
    size = float(np.median([box.area for box in track.boxes])) ** 0.5
    extent = sum(leg.distance for leg in track.legs) or track.end_s - track.start_s
    return bool(track.legs), size * extent


def untravelled(chains: Sequence[Chain]) -> frozenset[Direction]:
    """The ways in which not even the pixels of a passing blob get anywhere."""
    paths = [np.nancumsum([(0, 0), *(blob.flow for blob in chain)], axis=0) for chain in chains]
    # Flow loses a thing that is fast or plain, and then its box still tells.
    boxes = [np.array([blob.sides for blob in chain]) for chain in chains]

    def gone(axis: int, sign: int) -> bool:
        flowed = (sign * path[:, axis] for path in paths)
        shifted = (sign * (box[-1] - box[0])[[axis, axis + 2]] for box in boxes)
        return any((path - np.minimum.accumulate(path)).max() > _FAINT for path in flowed) or any(
            shift.min() > _FAINT for shift in shifted
        )

    return frozenset(way for way, along in _WAYS.items() if not gone(*along))


def _legs(chain: Chain, axis: int) -> list[Leg]:
    """A thing travels if it leaves the place that it filled, and its pixels flow the same way."""
    sides = np.array([blob.sides for blob in chain])
    areas = np.array(list(map(_area, sides)))
    if np.median(areas) < _SMALLEST:
        return []
    # When little of a thing moves, the box is on a limb, and says nothing of where the thing is.
    whole = np.flatnonzero(areas >= np.quantile(areas, 0.75) / 4)
    flowed_to = np.nancumsum([blob.flow[axis] for blob in chain])[whole]
    lost = np.diff(np.cumsum([np.isnan(blob.flow[axis]) for blob in chain])[whole], prepend=0) > 0
    chain, sides = [chain[place] for place in whole], sides[whole][:, [axis, axis + 2]]
    padded = np.pad(sides, ((1, 1), (0, 0)), "edge")
    sides = np.median([padded[:-2], sides, padded[2:]], axis=0)
    centres = sides.mean(axis=1)
    flow = np.where(lost, np.diff(centres, prepend=0), np.diff(flowed_to, prepend=0))
    legs = []
    times = np.array([blob.time_s for blob in chain])
    for first, last in _monotone(centres, times):
        shift, own = centres[last] - centres[first], slice(first, last + 1)
        sign, size = int(np.sign(shift)), np.median(np.diff(sides[own]))
        # A box that only grows has a side that stays, but so has one that an edge cuts off.
        cut_off = (abs(sides[[first, last]] - (0, 1)) <= _MARGIN).any(axis=0)
        by_side = sign * (sides[last] - sides[first])
        distance = by_side.max() if cut_off.any() else by_side.mean()
        whole_thing = (by_side >= _CLEAR / 2)[~cut_off].all()
        flowed = sign * flow[first + 1 : last + 1].sum() >= 0.4 * abs(shift)
        gradual = abs(np.diff(centres[own])).max() <= 0.4 * abs(shift)  # Not a jump between parts.
        if distance >= max(_CLEAR, 0.75 * size) and whole_thing and flowed and gradual:
            [way] = (way for way, along in _WAYS.items() if along == (axis, sign))
            legs.append(Leg(way, chain[first].time_s, chain[last].time_s, float(distance)))
    sways = len(legs) >= _SWAYS and len({leg.direction for leg in legs}) > 1
    return [] if sways and np.ptp(centres) < 0.5 else legs


def _monotone(path: Array, times: Array) -> Iterator[tuple[int, int]]:
    """Stretches between the path's clear turns, less any wait at either end."""
    turns, low, high, rising = [], 0, 0, None
    for place, value in enumerate(path):
        low, high = place if value < path[low] else low, place if value > path[high] else high
        if rising is not True and value - path[low] >= _CLEAR:
            turns.append(low)
            rising, high = True, place
        elif rising is not False and path[high] - value >= _CLEAR:
            turns.append(high)
            rising, low = False, place
    for first, last in zip(turns, [*turns[1:], high if rising else low], strict=False):
        done = (path[first : last + 1] - path[first]) / (path[last] - path[first])
        own = times[first : last + 1]
        # The part that gains most on something that goes at a third of its mid-way speed.
        mid_way = own[np.argmax(done >= 0.75)] - own[np.flatnonzero(done <= 0.25)[-1]]
        lead = done - own * 0.5 / max(abs(mid_way), 1e-3) / 3
        end = int((lead - np.minimum.accumulate(lead)).argmax())
        if (start := int(lead[: end + 1].argmin())) < end and done[end] > done[start]:
            yield first + start, first + end


def _is_part(chain: Chain, chains: Sequence[Chain]) -> bool:
    """Whether it keeps beside a much larger thing, as a wing or a shadow does."""
    own = {blob.time_s: blob.sides for blob in chain}
    for other in chains:
        if other[0].time_s <= chain[-1].time_s and other[-1].time_s >= chain[0].time_s:
            pairs = ((own[blob.time_s], blob.sides) for blob in other if blob.time_s in own)
            beside = [gap(a, b) < APART and _area(b) > 3 * _area(a) for a, b in pairs]
            if sum(beside) > len(chain) / 2:
                return True
    return False


def _area(sides: Array) -> float:
    return float((sides[2:] - sides[:2]).prod())


def _touches(box: Box, edge: Edge) -> bool:
    gaps = {"left": box.left, "top": box.top, "right": 1 - box.right, "bottom": 1 - box.bottom}
    return gaps[edge] <= _MARGIN
