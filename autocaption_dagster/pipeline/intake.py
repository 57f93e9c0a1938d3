"""Decodes each new video of the index once, measures it, and finds its near-copies."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.footage.copies import join_copies
from autocaption_dagster.footage.disjoint_sets import DisjointSets
from autocaption_dagster.footage.hashes import HASH
from autocaption_dagster.footage.signature import Signature
from autocaption_dagster.footage.thumbnails import Array
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.index import first_rows
from autocaption_dagster.pipeline.videos import video_at
from autocaption_dagster.progress import progress
from autocaption_dagster.storage import Storage
from autocaption_dagster.store.signatures import Signatures
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import MEASURED
from autocaption_dagster.video import strip
from autocaption_dagster.video.frames import Rate
from autocaption_dagster.video.isolation import AT_ONCE
from autocaption_dagster.video.limits import TooLong

# An odd multiple of the strip's count has the strip's frames among its own.
_RATE = Rate(6, range(3 * strip.FRAMES, 32 * strip.FRAMES, 2 * strip.FRAMES))
_PIXELS = 400 * 225


class Intake:
    def __init__(
        self, home: Home, signatures: Signatures, storage: Storage, longest_s: float
    ) -> None:
        self._home, self._signatures, self._storage = home, signatures, storage
        self._longest_s = longest_s
        self._hashes: dict[str, Array] = {}

    def examine(self, new: list[Row], found: dict[str, Row]) -> list[Row]:
        """Puts each video's measured columns or `refusal` in `found`. Returns those too long."""
        long = []
        with progress("Decoding", len(new)) as advance, ThreadPoolExecutor(AT_ONCE) as pool:
            for row, outcome in zip(new, pool.map(self._outcome, new, buffersize=16), strict=True):
                if isinstance(outcome, TooLong):
                    long.append(row)
                elif isinstance(outcome, BadVideo):
                    found[row["video_id"]] = {"refusal": str(outcome)}
                else:
                    measured = {key: getattr(outcome, key) for key in MEASURED}
                    found[row["video_id"]] = measured | {"refusal": None}
                    self._hashes[row["video_id"]] = outcome.hashes
                advance()
        return long

    def find_copies(self, rows: list[Row]) -> None:
        """Fills in every `copy_set`, once the new videos among `rows` are examined."""
        videos = first_rows(rows)
        hashes = {video: each for video, each in self._hashes.items() if video in videos}
        names = self._copy_sets(videos, hashes) if hashes else {}
        for row in rows:
            row["copy_set"] = names.get(row["video_id"], row["copy_set"])

    def _copy_sets(self, videos: dict[str, Row], new: dict[str, Array]) -> dict[str, str]:
        """A set is named after its earliest video, so that a later batch renames none."""
        known = {video: row["copy_set"] for video, row in videos.items() if row["copy_set"]}
        members = sorted([*known, *new], key=lambda video: (videos[video]["batch"], video))
        sets, batches = DisjointSets(known.items()), defaultdict(list)
        old: dict[str, Array] = {}
        for video in members:
            batches[videos[video]["batch"]].append(videos[video])
        for batch, rows in batches.items():
            old |= self._old_hashes(batch, rows, new)
        join_copies(sets, old, new, lambda video: self._available(videos[video]))
        names: dict[str, str] = {}
        return {video: names.setdefault(sets.root(video), video) for video in members}

    def _old_hashes(self, batch: str, rows: list[Row], new: dict[str, Array]) -> dict[str, Array]:
        """It also brings the batch's file of hashes up to date."""
        stored, added = self._signatures.load_hashes(batch), {}
        for row in rows:
            if (video := row["video_id"]) in new:
                added[video] = new[video].tobytes()
            elif video not in stored and (signature := self._available(row)):
                added[video] = signature.hashes.tobytes()
        if added:
            self._signatures.save_hashes(batch, stored := stored | added)
        old = (row["video_id"] for row in rows if row["video_id"] not in new)
        return {video: np.frombuffer(stored[video], HASH) for video in old if video in stored}

    def _available(self, row: Row) -> Signature | None:
        with suppress(BadVideo):
            return self._signature(row)
        return None

    def _outcome(self, row: Row) -> Signature | BadVideo:
        try:
            return self._signature(row)
        except BadVideo as error:
            return error

    def _signature(self, row: Row) -> Signature:
        if stored := self._signatures.load(row["video_id"]):
            return Signature.from_row(stored)
        if not row["path"]:
            raise BadVideo("it has left the source")
        video = video_at(row, self._storage)
        try:
            frames = video.frames(_RATE, _PIXELS, longest_s=self._longest_s)
        except BadVideo:  # A few frames may miss the damage, or come in time, as a model's do.
            frames = video.frames(strip.FRAMES, _PIXELS, longest_s=self._longest_s)
        step = len(frames.images) // strip.FRAMES
        few = replace(frames, images=frames.images[step // 2 :: step])
        strip.write_strip(few, self._home.strip(video.id))  # So a report need not decode again.
        signature = Signature.of(frames)
        self._signatures.save(video.id, signature.to_row())
        return signature
