"""Batches and thresholds as Dagster partitions."""

from collections.abc import Sequence

import dagster as dg

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages.stage import Stage
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Table


def partitioning(
    table: Table, prefix: Prefix, thresholds: Sequence[float]
) -> dg.PartitionsDefinition[str] | None:
    """Batches come with the videos, and thresholds from the settings."""
    batch = dg.DynamicPartitionsDefinition(name=prefix.name("batch"))
    threshold = dg.StaticPartitionsDefinition([str(each) for each in thresholds])
    if table.by_batch and table.by_threshold:
        return dg.MultiPartitionsDefinition({"batch": batch, "threshold": threshold})
    return batch if table.by_batch else threshold if table.by_threshold else None


def dependencies(stage: Stage, prefix: Prefix, settings: Settings) -> list[dg.AssetDep]:
    mappings: dict[str, dg.PartitionMapping | None] = {}
    for read in stage.inputs:
        table = read.table
        # Left to itself, Dagster would look for a threshold's key among the batches.
        every_batch = table.by_batch and not table.by_threshold and not stage.table.by_batch
        if every_batch or read.other_thresholds:
            mappings[table.name] = dg.AllPartitionMapping()
        mappings.setdefault(table.name, None)
    if checkpoint := stage.checkpoint(settings):
        one = dg.SpecificPartitionsPartitionMapping([str(checkpoint.threshold)])
        mappings[checkpoint.table] = one
    return [dg.AssetDep(prefix.key(name), partition_mapping=m) for name, m in mappings.items()]


def register_batches(instance: dg.DagsterInstance, pipeline: Pipeline, prefix: Prefix) -> None:
    """The first batch is there from the start. With none, Dagster shows its assets as built."""
    name, batches = prefix.name("batch"), pipeline.status().batches() or ["batch-0001"]
    instance.add_dynamic_partitions(name, batches)
    for made_up in set(instance.get_dynamic_partitions(name)) - set(batches):
        instance.delete_dynamic_partition(name, made_up)


def key_of(partition: Partition) -> str | None:
    _, batch, threshold = partition
    if batch and threshold:
        return dg.MultiPartitionKey({"batch": batch, "threshold": str(threshold)})
    return str(threshold) if threshold else batch


def partition_of(table: Table, key: str) -> Partition:
    """Dagster takes any text as a key, and people can add their own in the UI."""
    batch, threshold = key.partition("|")[::2] if table.by_batch else (None, key)
    return Partition.parse(table.name, batch, threshold if table.by_threshold else None)
