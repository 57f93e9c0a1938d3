"""The index's rows for a file: one if it is short, one for each clip if it is long."""

from collections import defaultdict
from collections.abc import Collection

from autocaption_dagster.pipeline.videos import video_at
from autocaption_dagster.storage import Storage
from autocaption_dagster.store.signatures import Signatures
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.clips import Shots, clip_id
from autocaption_dagster.video.frames import Span

_SHORTEST_S = 2


class Clips:
    """A file's clips follow from its bytes and `longest_s` alone, and so do their ids."""

    def __init__(
        self,
        signatures: Signatures,
        storage: Storage,
        longest_s: float,
        before: list[Row],
        forgotten: Collection[str],
    ) -> None:
        self._signatures, self._storage = signatures, storage
        self._longest_s, self._forgotten = longest_s, forgotten
        self._cut_before = {row["file_id"] for row in before if row["file_id"]}
        self._shots: dict[str, Shots | None] = {}
        self._holes: dict[str, list[Span]] = defaultdict(list)
        for row in before:
            if row["file_id"] and row["video_id"] in forgotten:
                self._holes[row["file_id"]].append(Span(row["start_s"], row["end_s"]))

    def rows(self, file: Row) -> list[Row]:
        """A long file is one row until it is `cut`. What is forgotten has none, at any limit."""
        file_id, holes = file["video_id"], self._holes.get(file["video_id"], [])
        if file_id in self._forgotten:
            return []
        shots = self._stored(file_id) if file_id in self._cut_before else self._shots.get(file_id)
        if not shots or (shots.duration_s <= self._longest_s and not holes):
            return [file]
        return [
            file
            | {"video_id": clip_id(file_id, span), "file_id": file_id, "caption": None}
            | span._asdict()
            for span in shots.spans(min(_SHORTEST_S, self._longest_s / 2), self._longest_s)
            if not any(span.start_s < end and start < span.end_s for start, end in holes)
        ]

    def must_cut(self, row: Row) -> bool:
        """As far as is known without reading the file."""
        too_long = (row["duration_s"] or 0) > self._longest_s
        return not row["file_id"] and (too_long or row["video_id"] in self._holes)

    def cut(self, file: Row) -> None:
        """A file's shots are found once, whatever the limit later becomes."""
        if not self._stored(file_id := file["video_id"]):
            from autocaption_dagster.video.shot_search import find_shots  # It imports OpenCV.

            shots = self._shots[file_id] = find_shots(video_at(file, self._storage))
            self._signatures.save_shots(file_id, shots._asdict())

    def _stored(self, file_id: str) -> Shots | None:
        if file_id not in self._shots:
            row = self._signatures.load_shots(file_id)
            self._shots[file_id] = Shots(**row) if row else None
        return self._shots[file_id]
