"""Joins each new video to its near-copies: candidates by hash, then a comparison of each."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from autocaption_dagster.footage.candidates import candidates
from autocaption_dagster.footage.comparison import are_copies
from autocaption_dagster.footage.disjoint_sets import DisjointSets
from autocaption_dagster.footage.signature import Signature
from autocaption_dagster.footage.thumbnails import Array
from autocaption_dagster.progress import progress

_MOST_MISSES = 6  # Every clip of a fixed camera is a candidate for every other.


def join_copies(
    sets: DisjointSets,
    old: Mapping[str, Array],
    new: Mapping[str, Array],
    signature_of: Callable[[str], Signature | None],
) -> None:
    """`old` and `new` have each video's hashes. Two old videos are not compared again."""
    videos, signature_of = [*old, *new], lru_cache(64)(signature_of)
    hashes = [each["bits"] for each in (*old.values(), *new.values())]
    different: set[frozenset[str]] = set()
    with progress("Finding copies", len(new)) as advance:
        for number, others in candidates(hashes, len(old)):
            video, misses = videos[number], 0
            for other in (videos[each] for each in others):
                pair = frozenset((video, other))
                if sets.root(video) == sets.root(other) or pair in different:
                    continue
                ours, theirs = signature_of(video), signature_of(other)
                if ours and theirs and are_copies(ours, theirs):
                    sets.join(video, other)
                    continue
                different.add(pair)
                if (misses := misses + 1) == _MOST_MISSES:
                    break
            advance()
