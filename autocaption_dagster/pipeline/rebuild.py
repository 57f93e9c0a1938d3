"""A run takes each damaged partition as not built, and so builds it from the work that is kept."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from autocaption_dagster.progress import log
from autocaption_dagster.store.damage import damaged_partitions
from autocaption_dagster.store.layout import place
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.videos import RAW_VIDEOS, VIDEO_INDEX


@contextmanager
def rebuilding(
    store: Store, tables: Collection[str], thresholds: Collection[float]
) -> Iterator[None]:
    """A partition that the run would not build anyway may be costly, so it is only named."""
    for partition, damage in damaged_partitions(store).items():
        on_the_list = partition.threshold in (None, *thresholds)
        if partition == INDEX or (partition.table in tables and on_the_list):
            log.warning("%s; rebuilding %s.", damage.fault, partition)
            store.rebuilding.add(partition)
        else:
            also = "" if on_the_list else f" --set 'thresholds=[{partition.threshold}]'"
            remedy = f"autocaption run --until {partition.table}{also}"
            log.warning("%s, and is no part of this run; `%s` rebuilds it.", damage.fault, remedy)
    try:
        yield
    finally:
        store.rebuilding.clear()


def salvaged_index(store: Store) -> list[Row]:
    """Stands in for a damaged index, so that each video keeps its batch and its split."""
    newest = max(store.versions(INDEX), key=lambda manifest: manifest.committed, default=None)
    rows = store.rows(newest) if newest else []
    batches, blank = store.partitions(RAW_VIDEOS.name), dict.fromkeys(VIDEO_INDEX.stage_columns)

    present = {row["video_id"] for row in rows if row["path"]}
    taken_in = [
        blank | {key: file[key] for key in blank.keys() & file.keys()}
        for head in filter(None, (next(store.versions(batch), None) for batch in batches))
        for file in store.read(head).to_pylist()
        if file["video_id"] not in present and file["status"] != "quarantined"
    ]
    rows = taken_in + rows

    known = {row["video_id"] for row in rows}
    manifests = (manifest for each in (INDEX, *batches) for manifest in _manifests(store, each))
    others = {v: e for manifest in manifests for v, e in manifest.videos.items() if v not in known}
    return rows + [
        blank | {"video_id": video, "batch": entry.batch, "split": entry.split}
        for video, entry in others.items()
    ]


def _manifests(store: Store, partition: Partition) -> Iterator[Manifest]:
    return store.kept_manifests(partition, store.folder.items(place(partition), deep=False))
