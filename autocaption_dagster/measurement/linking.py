"""Blobs linked over time into chains, one for each thing that moves."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from autocaption_dagster.measurement.blobs import Blob

Array = NDArray[np.float64]
Chain = list[Blob]
_LOST_S = 0.65
_NEAR, APART = 0.04, 0.1  # Gaps between boxes.
_RECENT = 4  # Blobs, from which a chain's size and speed are taken.


def link(frames: Iterable[list[Blob]]) -> list[Chain]:
    """A thing may break into several blobs, and things that meet may make one.

    So a chain takes every blob near where it is due. Chains that were once apart share a blob
    out by its pixels. Of others, the oldest takes it all.
    """
    chains: list[Chain] = []
    live: list[int] = []
    distinct: set[tuple[int, int]] = set()
    for blobs in filter(None, frames):
        now = blobs[0].time_s
        live = [c for c in live if now - chains[c][-1].time_s <= _LOST_S]
        due = {c: _due(chains[c], now) for c in live}
        established = [c for c in live if len(chains[c]) >= _RECENT]
        distinct |= {(c, d) for c, d in combinations(established, 2) if gap(due[c], due[d]) > APART}
        parts: dict[int, list[Blob]] = {}
        for blob in blobs:
            owners: list[int] = []
            for c in (c for c in due if gap(due[c], blob.sides) < _NEAR):
                if all((owner, c) in distinct for owner in owners):
                    owners.append(c)
            if not owners:
                owners, due[len(chains)] = [len(chains)], blob.sides
                live.append(len(chains))
                chains.append([])
            nearest = np.argmin([_distances(blob.places, due[c]) for c in owners], axis=0)
            for place in np.unique(nearest):
                own = nearest == place
                parts.setdefault(owners[place], []).append(
                    Blob(now, blob.places[own], blob.flows[own])
                )
        for c, own_parts in parts.items():
            chains[c].append(_joined(own_parts))
    return chains


def _joined(parts: list[Blob]) -> Blob:
    """The largest, and what is beside it. Any other has parted from it, and is let go."""
    main = max(parts, key=lambda part: len(part.places))
    near = [part for part in parts if gap(part.sides, main.sides) < APART]
    places, flows = zip(*((part.places, part.flows) for part in near), strict=True)
    return Blob(main.time_s, np.concatenate(places), np.concatenate(flows))


def _due(chain: Chain, time_s: float) -> Array:
    last, earlier = chain[-1], chain[max(len(chain) - _RECENT, 0)]
    if len(chain) == 1:
        return last.sides + np.tile(np.nan_to_num(last.flow), 2)
    # Only as far as both sides went, or a box that grew would seem to travel.
    shift = np.median([*(last.sides - earlier.sides).reshape(2, 2), (0, 0)], axis=0)
    ahead = (time_s - last.time_s) / (last.time_s - earlier.time_s)
    return np.asarray(last.sides + np.tile(shift * ahead, 2))


def gap(one: Array, other: Array) -> float:
    return float(max(one[0] - other[2], other[0] - one[2], one[1] - other[3], other[1] - one[3]))


def _distances(places: Array, box: Array) -> Array:
    """Negative within the box."""
    return np.asarray(np.maximum(box[:2] - places, places - box[2:]).max(axis=1))
