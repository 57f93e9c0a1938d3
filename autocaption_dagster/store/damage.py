"""Finding what is damaged in the store, and putting back the files that have a copy."""

from collections.abc import Collection, Mapping
from functools import cache

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.progress import log
from autocaption_dagster.storage.folder import Item
from autocaption_dagster.store.layout import COPIES, place
from autocaption_dagster.store.manifest import INDEX, Head, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import LOGS, TABLES
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_INDEX_MANIFEST = f"{place(INDEX)}current.json"


def damaged_partitions(store: Store) -> dict[Partition, Damaged]:
    """The partitions whose current version is not whole. Only what has changed is read again."""
    listed = (item for at in ("tables/", "adapters/") for item in store.folder.items(at))
    items = {i.key: i for i in listed if not i.key.endswith("lock") and "work/" not in i.key}
    found: dict[Partition, Damaged] = {}
    try:
        index = store.current(INDEX)
        if not index and INDEX not in store.rebuilding and store.partitions(RAW_VIDEOS.name):
            raise Damaged(store.folder.address(_INDEX_MANIFEST), missing=True)
    except Damaged as damage:
        index, found[INDEX] = None, damage

    def is_whole() -> bool:
        found.update(_survey(store, items))
        return not found and not store.rebuilding

    # Every run commits the index again, so its manifest counts by its version.
    stamps = [item for key, item in items.items() if key != _INDEX_MANIFEST]
    store.verified.holds((store.folder.address(""), index and index.version, stamps), is_whole)
    return found


def require_whole(store: Store, tables: Collection[str] = TABLES) -> None:
    for partition, damage in damaged_partitions(store).items():
        if partition.table in tables:
            raise damage


def restore_logs(store: Store) -> None:
    """Makes each file of a log, and its copy, whole from the other."""
    for name in LOGS:
        items = {item.key: item for item in store.logs.items(name)}
        for key in store.logs.keys(name):
            faults = {at: _fault(store, at, items.get(at)) for at in (key, COPIES + key)}
            if all(faults.values()):
                try:
                    store.logs.file(key)
                except Damaged as damage:  # Whatever needs its rows stops.
                    log.warning("%s", damage)
                continue
            for (at, fault), other in zip(faults.items(), reversed(faults), strict=True):
                if fault and (data := store.folder.read(other)):
                    if at == key or at in items:
                        log.warning("%s; restoring it from its copy.", fault.fault)
                    store.files.set_aside(at)
                    store.folder.write(at, data)


def _fault(store: Store, key: str, listed: Item | None) -> Damaged | None:
    try:
        store.files.check(key, listed)
    except Damaged as damage:
        return damage
    return None


def _survey(store: Store, items: Mapping[str, Item]) -> dict[Partition, Damaged]:
    found: dict[Partition, Damaged] = {}
    heads: dict[Partition, Head] = {}
    for partition in (each for table in TABLES for each in store.partitions(table)):
        try:
            if head := store.current(partition):
                heads[partition] = head
        except Damaged as damage:
            found[partition] = damage

    @cache
    def read_by(partition: Partition, version: str) -> list[tuple[Partition, str]]:
        key = f"{place(partition)}{version}.json"

        def is_whole() -> bool:
            store.folder.fetch(key, again=True)  # The store's own, and not this machine's copy.
            return bool(store.version(partition, version))

        store.verified.holds((store.folder.address(key), items.get(key)), is_whole)
        # The index read nothing, and its manifests are the longest.
        head = None if partition == INDEX else store.head(partition, version)
        return head.upstream if head else []

    def check_lineage(read: list[tuple[Partition, str]]) -> None:
        """A current version answers for itself, and a partition with none is built anyway."""
        for source, version in read:
            if source in heads and heads[source].version != version:
                check_lineage(read_by(source, version))

    for partition, head in heads.items():
        try:
            store.files.check(key := store.key(head), items.get(key))
            check_lineage([*head.upstream, *read_by(partition, head.version)])
            for row in store.rows(head) if TABLES[partition.table].adapters else ():
                _check_adapter(store, row["path"], items)
        except Damaged as damage:
            found[partition] = damage
    return found


def _check_adapter(store: Store, path: str, items: Mapping[str, Item]) -> None:
    files = [item for key, item in items.items() if key.startswith(f"{path}/")]
    state = store.folder.address(path), files
    store.verified.holds(state, lambda: bool(store.adapters.check(path, again=True)))
