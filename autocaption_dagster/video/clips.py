"""From a long file's shots to its clips."""

from itertools import pairwise
from typing import NamedTuple

from autocaption_dagster.hashing import digest
from autocaption_dagster.video.frames import Span

_SHARED_DIGITS = 8


class Shots(NamedTuple):
    changes: list[float]  # When each shot but the first begins.
    duration_s: float

    def spans(self, shortest_s: float, longest_s: float) -> list[Span]:
        """In whole milliseconds. A short shot joins the next, and a long one is divided evenly."""
        total, longest = round(self.duration_s * 1000), max(int(longest_s * 1000), 1)
        starts = [0]
        for change in (round(change * 1000) for change in self.changes):
            if min(change - starts[-1], total - change) >= shortest_s * 1000:
                starts.append(change)
        edges = []
        for start, end in pairwise([*starts, total]):
            parts = max(-((start - end) // longest), 1)
            edges += [start + (end - start) * part // parts for part in range(parts)]
        return [Span(start / 1000, end / 1000) for start, end in pairwise([*edges, total])]


def clip_id(file_id: str, span: Span) -> str:
    """It begins as its file's does. So work in the order of ids is done with a file in one go."""
    return file_id[:_SHARED_DIGITS] + digest(file_id, *span)[_SHARED_DIGITS:]
