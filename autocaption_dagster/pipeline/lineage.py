"""What fed a table, as its manifests recorded it."""

from typing import Any

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.store.damage import require_whole
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import table_named

_SELF = "the `self` scorer reads no key point, so the threshold changed no trajectory"


def lineages(
    table: str, threshold: float | None, store: Store, status: Status
) -> list[dict[str, Any]]:
    """The lineage of each partition that is built or should be."""
    by_threshold = table_named(table).by_threshold
    require_whole(store)
    partitions = {*status.partitions(table), *(head.partition for head in store.heads(table))}
    chosen = [p for p in partitions if not by_threshold or threshold in (None, p.threshold)]
    if not chosen:
        known = ", ".join(map(str, sorted({p.threshold or 0 for p in partitions})))
        why = f"no threshold {threshold}, only {known}" if partitions else "no partitions yet"
        raise UserError(f"{table} has {why}")
    return [lineage(partition, store, status) for partition in sorted(chosen)]


def lineage(partition: Partition, store: Store, status: Status) -> dict[str, Any]:
    """Upstream versions, models and settings cover every stage back to the videos."""
    facts = {"partition": str(partition), **partition._asdict()}
    head, manifest = status.head(partition), status.manifest(partition)
    why = status.pending(partition)
    if head is None or manifest is None:
        return facts | {"state": "missing"}
    return facts | {
        "state": "stale" if why else "up to date",
        "stale_because": why,
        "note": _SELF if manifest.models.get("scorer") == "self" else None,
        "version": manifest.version,
        "rows": manifest.rows,
        "run_id": head.run_id,
        "committed": head.committed.isoformat(timespec="seconds"),
        "missing_batches": manifest.missing,
        "drops": dict(manifest.all_drops),
        "upstream": {str(source): version for source, version in store.ancestors(head)},
        "models": {name: made.models for name, made in manifest.recipes.items() if made.models},
        "settings": {
            name: made.settings for name, made in manifest.recipes.items() if made.settings
        },
    }
