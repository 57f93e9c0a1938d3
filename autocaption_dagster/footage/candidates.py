"""The videos that may be copies of each new one, by locality-sensitive hashing.

A table sorts all hashes by a few of their bits, and a query meets only its neighbours there. So a
video takes the same number of comparisons however many there are, and however alike they look.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from autocaption_dagster.footage.hashes import ORDER, distance, orientations, pack
from autocaption_dagster.footage.thumbnails import Array

_TABLES, _KEY_BITS, _NEIGHBOURS = 32, 16, 4
_NEAR = 28  # Hashes that differ in at most so many bits may be of one picture.
_LEAST_VOTES = 60  # Among thousands of videos, a few distant hashes meet by chance.
_MOST = 32  # Candidates for one video.
_AT_ONCE = 4096  # Hashes.
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)
_BUCKET_BITS = 22
_PAIR = np.dtype([("video", np.int32), ("other", np.int32), ("votes", np.float32)])


def candidates(hashes: Sequence[Array], first_new: int) -> Iterator[tuple[int, list[int]]]:
    """Videos are numbered as in `hashes`. Yields each new one's candidates, likeliest first."""
    bits = np.concatenate(hashes)
    owners = np.repeat(np.arange(len(hashes), dtype=np.int32), list(map(len, hashes)))
    new = np.flatnonzero(owners >= first_new)
    parts = [new[start : start + _AT_ONCE] for start in range(0, len(new), _AT_ONCE)]
    queries = [orientations(bits[part]).reshape(-1, 2) for part in parts]
    pieces = np.split(bits, range(4 * _AT_ONCE, len(bits), 4 * _AT_ONCE))
    pairs = np.empty(0, _PAIR)
    for mask in _masks() if queries else ():
        asked = np.zeros(2**_BUCKET_BITS, bool)
        for query in queries:
            asked[_bucket(query, mask)] = True
        # Few, if few videos are new. In pieces, the arithmetic stays in the processor's cache.
        members = np.flatnonzero(np.concatenate([asked[_bucket(p, mask)] for p in pieces]))
        keys = _key(bits[members], mask)
        order = np.argsort(keys, kind="stable")
        keys, table, held_by = keys[order], bits[members[order]], owners[members[order]]
        found = [pairs]
        for part, query in zip(parts, queries, strict=True):
            places = np.searchsorted(keys, _key(query, mask))[:, None]
            places = (places + np.arange(-_NEIGHBOURS, _NEIGHBOURS)).clip(0, len(keys) - 1)
            apart = distance(query[:, None], table.take(places, axis=0))
            hit, neighbour = np.nonzero(apart <= _NEAR)
            columns = owners[part[hit % len(part)]], held_by[places[hit, neighbour]]
            # Before a fixed camera any two clips have a frame in common, but copies have many.
            votes = (_NEAR + 1.0 - apart[hit, neighbour]) ** 2
            found.append(_likeliest(np.rec.fromarrays([*columns, votes], _PAIR)))
        pairs = _likeliest(np.concatenate(found))
    pairs = pairs[pairs["votes"] >= _LEAST_VOTES]
    videos, starts = np.unique(pairs["video"], return_index=True)
    for video, others in zip(videos, np.split(pairs["other"], starts)[1:], strict=True):
        yield int(video), others.tolist()


def _masks() -> Array:
    """Each table's bits. The lower frequencies are chosen more often, since edits spare them."""
    random, (down, across) = np.random.default_rng(0), np.indices((ORDER, ORDER))
    chances = 1 / (4 + down + across).ravel()
    chosen = np.zeros((_TABLES, ORDER**2), bool)
    for row in chosen:
        row[random.choice(ORDER**2, _KEY_BITS, replace=False, p=chances / chances.sum())] = True
    return pack(chosen)


def _bucket(bits: Array, mask: Array) -> Array:
    low, high = (bits[:, word] & mask[word] for word in range(2))  # Broadcasting is far slower.
    mixed = (low ^ (low >> 32)) * _MIXERS[0] + (high ^ (high >> 32)) * _MIXERS[1]
    return np.asarray(mixed >> (64 - _BUCKET_BITS))


def _key(bits: Array, mask: Array) -> Array:
    """In a crowded bucket, hashes that agree in further bits lie closer."""
    return _bucket(bits, mask) << (64 - _BUCKET_BITS) | bits[:, 0] >> _BUCKET_BITS


def _likeliest(pairs: Array) -> Array:
    """Adds up each pair's votes, and keeps each video's best, in order."""
    pairs = pairs[pairs["video"] != pairs["other"]]
    names = pairs["video"].astype(np.int64) << 32 | pairs["other"]
    _, firsts, which = np.unique(names, return_index=True, return_inverse=True)
    votes, pairs = np.bincount(which, pairs["votes"]), pairs[firsts]
    pairs["votes"] = votes
    pairs = pairs[np.lexsort((-votes, pairs["video"]))]
    ranks = np.arange(len(pairs)) - np.searchsorted(pairs["video"], pairs["video"])
    return np.asarray(pairs[ranks < _MOST])
