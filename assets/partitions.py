"""Batches and thresholds as Dagster partitions."""

import dagster as dg

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Table

BATCHES = dg.DynamicPartitionsDefinition(name="batch")
THRESHOLDS = dg.DynamicPartitionsDefinition(name="threshold")
_BOTH = dg.MultiPartitionsDefinition({"batch": BATCHES, "threshold": THRESHOLDS})


def partitioning(table: Table) -> dg.PartitionsDefinition[str] | None:
    if table.by_batch:
        return _BOTH if table.by_threshold else BATCHES
    return THRESHOLDS if table.by_threshold else None


def dependency(table: Table, read: Table) -> dg.AssetDep:
    """Left to itself, Dagster would look for a threshold's key among the batches."""
    every_batch = read.by_batch and not read.by_threshold and not table.by_batch
    return dg.AssetDep(
        read.name, partition_mapping=dg.AllPartitionMapping() if every_batch else None
    )


def register(instance: dg.DagsterInstance, pipeline: Pipeline) -> None:
    """The first batch is there from the start. With none, Dagster shows its assets as built."""
    instance.add_dynamic_partitions("batch", pipeline.status().batches() or ["batch-0001"])
    instance.add_dynamic_partitions("threshold", [str(t) for t in pipeline.settings.thresholds])


def key_of(partition: Partition) -> str | None:
    _, batch, threshold = partition
    if batch and threshold:
        return dg.MultiPartitionKey({"batch": batch, "threshold": str(threshold)})
    return str(threshold) if threshold else batch


def partition_of(table: Table, key: str) -> Partition:
    """Dagster takes any text as a key, and people can add their own in the UI."""
    batch, threshold = key.partition("|")[::2] if table.by_batch else (None, key)
    return Partition.parse(table.name, batch, threshold if table.by_threshold else None)
