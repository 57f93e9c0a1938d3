"""Deleting the versions of tables that nothing refers to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from autocaption_dagster.errors import UserError
from autocaption_dagster.storage.folder import Item
from autocaption_dagster.store.damage import require_whole
from autocaption_dagster.store.layout import place
from autocaption_dagster.store.manifest import Head, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES

_VERSION = re.compile(r"(tables/[^/]+/[^/]+/)([0-9a-f]+)\.(?:json|parquet)")
Version = tuple[str, str]  # A partition's place, and a version of it.


def prune(store: Store, *, dry_run: bool = False) -> list[Item]:
    """Adapters, reviews, spending, uncommitted work and the reply cache are never touched."""
    require_idle(store, "prune")  # A run may be reading a version that was current.
    items = store.folder.items("tables/")
    require_whole(store)  # An old version may hold the work that rebuilds a damaged one.
    files: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        if found := _VERSION.fullmatch(item.key):
            files[found[1]][found[2]].append(item)
    currents = [head for table in TABLES for head in store.heads(table)]
    roots = [
        root for head in currents for root in _roots(store, head, files[place(head.partition)])
    ]
    kept, deleted = _with_ancestors(store, roots), []
    # Later tables first, and a manifest before its file: what is left is whole at every moment.
    for head in reversed(currents):
        at = place(head.partition)
        unused = [item for v, pair in files[at].items() if (at, v) not in kept for item in pair]
        unused += [
            item for item in items if item.key.startswith(at) and item.key.endswith(".draft")
        ]
        if not unused:
            continue
        with store.building(head.partition, lambda: None):
            if store.head(head.partition) != head:
                raise UserError(
                    f"a run has just committed {head.partition}; prune when it has ended"
                )
            for item in [] if dry_run else sorted(unused):
                store.folder.delete(item.key)
        deleted += unused
    return deleted


def require_idle(store: Store, command: str) -> None:
    keys = (item.key for at in ("tables/", "runs/") for item in store.folder.items(at))
    if any(store.folder.is_locked(key) for key in keys if key.endswith("lock")):
        raise UserError(f"a run is using the store; {command} when it has ended")


def _roots(store: Store, current: Head, versions: dict[str, list[Item]]) -> Iterator[Head]:
    """The current version, each adapter's, and the last to hold each removed video's work."""
    partition, table = current.partition, current.partition.table
    yield store.version(partition, current.version)  # What it read when it was first committed.
    yield current
    if len(versions) == 1:
        return
    stored = store.kept_manifests(partition, chain.from_iterable(versions.values()))
    whole = store.versions(partition) if current.recipes[table].models else ()
    paid = {each.version for each in whole if each.recipes[table] == current.recipes[table]}
    held: set[str] = set()
    for head in sorted(stored, key=lambda h: (h.version == current.version, h.committed))[::-1]:
        videos = set(head.videos if head.version in paid else ())
        if head.version == current.version or TABLES[table].adapters or videos - held:
            held |= videos
            yield head


def _with_ancestors(store: Store, roots: list[Head]) -> set[Version]:
    found: set[tuple[Partition, str]] = {(head.partition, head.version) for head in roots}
    for root in roots:
        found |= store.ancestors(root).keys()
    return {(place(partition), version) for partition, version in found}
