"""Finds the work that the store holds already, by fingerprint."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.pipeline.outputs import Outputs, by_video, has_failed, row_finder
from autocaption_dagster.store.encoding import empty
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES, Output, Row


def reusable_rows(store: Store, partition: Partition) -> pa.Table:
    """The current version's rows. A damaged one has none, and its work is done again."""
    with suppress(Damaged):
        if head := store.head(partition):
            return store.read_stage_columns(head)
    table = TABLES[partition.table]
    return empty(table.schema).select(list(table.stage_columns))


class _Found(NamedTuple):
    video: str
    output: Output
    final: bool = True  # False if another version may hold a better one.


class StoredWork:
    """What is saved for a partition, and what any version of its batch holds at any threshold.

    So a video that returns costs nothing, and neither does a setting that is put back.
    """

    def __init__(self, store: Store, partition: Partition) -> None:
        self._store, self.partition = store, partition

    def fingerprints(self) -> set[str]:
        """All that its manifests and saved work name. No table's rows are loaded for it."""
        versions = self._store.history(self.partition)
        committed = {entry.fingerprint for each in versions for entry in each.videos.values()}
        return committed | self._store.work.fingerprints(self.partition)

    def outputs(self, fingerprints: Mapping[str, str]) -> Outputs:
        """The output of each video whose fingerprint is stored."""
        outputs, wanted = Outputs(), dict(fingerprints)
        for video, output, final in self._search(wanted, outputs) if wanted else ():
            outputs[video] = output
            if final:
                del wanted[video]
            if not wanted:
                break
        return outputs

    def save(self, fingerprint: str, output: Output) -> None:
        self._store.work.save(self.partition, fingerprint, output)

    def _search(self, wanted: Mapping[str, str], found: Outputs) -> Iterator[_Found]:
        """`wanted` shrinks and `found` grows as the caller takes what this yields."""
        yield from self._saved(wanted)
        for manifest in self._store.history(self.partition):
            # An older version may hold a failure that a retry has since put right, or the reverse.
            usable = {
                video: entry
                for video, entry in manifest.videos.items()
                if entry.fingerprint == wanted.get(video)
                and not (video in found and has_failed(entry))
            }
            if usable:
                rows = row_finder(self._store.read_stage_columns(manifest))
                for video, entry in usable.items():
                    output = Output(rows(video), entry.drops, entry.quarantined)
                    yield _Found(video, output, final=not has_failed(entry))

    def _saved(self, wanted: Mapping[str, str]) -> Iterator[_Found]:
        saved = self._store.work.fingerprints(self.partition)
        for video, fingerprint in list(wanted.items()):
            if fingerprint in saved:
                yield _Found(video, self._store.work.load(self.partition, fingerprint))


class StoredRows(StoredWork):
    """For a table with several models' work on a video, whose fingerprints are in its rows.

    A video's rows are passed over if `redo` is true of one of them.
    """

    def __init__(self, store: Store, partition: Partition, redo: Callable[[Row], bool]) -> None:
        super().__init__(store, partition)
        self._redo = redo

    def has_committed(self, wanted: Mapping[str, str]) -> bool:
        return any(self._committed(wanted))

    def _search(self, wanted: Mapping[str, str], found: Outputs) -> Iterator[_Found]:
        return chain(self._committed(wanted), self._saved(wanted))

    def _committed(self, wanted: Mapping[str, str]) -> Iterator[_Found]:
        for partition in self._store.partitions(self.partition.table):
            table = reusable_rows(self._store, partition)
            matching = table.filter(pc.field("fingerprint").isin(list(wanted.values())))
            for video, rows in by_video(matching.to_pylist()).items():
                if not any(map(self._redo, rows)):
                    yield _Found(video, Output(rows))
