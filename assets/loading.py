"""Tables as the inputs of other people's assets and checks."""

from typing import Any

import dagster as dg
import pyarrow as pa

from autocaption_dagster.assets.partitions import partition_of
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.resources import PIPELINE
from autocaption_dagster.resources.failures import user_errors_as_failures
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import TABLES

TABLE_LOADER = "tables"


class TableLoader(dg.IOManager):
    def __init__(self, pipeline: Pipeline) -> None:
        self._store = pipeline.store

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """A stage commits its own partition."""

    def load_input(self, context: dg.InputContext) -> pa.Table:
        """The partitions that Dagster maps to the reader's, as one Arrow table."""
        table = TABLES[context.asset_key.path[-1]]
        partitions = [Partition(table.name)]
        with user_errors_as_failures():
            if context.has_asset_partitions:
                partitions = [partition_of(table, key) for key in _partition_keys(context)]
            return pa.concat_tables([table.schema.empty_table(), *map(self._read, partitions)])

    def _read(self, partition: Partition) -> pa.Table:
        if head := self._store.current(partition):
            return self._store.read(head)
        raise UserError(f"{partition} is not built yet")


def _partition_keys(context: dg.InputContext) -> list[str]:
    """A check that declares no partitions still runs with one, and is about that one."""
    mapped = list(context.asset_partition_keys)
    checking = context.step_context.is_asset_check_step and context.has_partition_key
    return [context.partition_key] if checking and context.partition_key in mapped else mapped


def table_loader(prefix: Prefix) -> dg.IOManagerDefinition:
    @dg.io_manager(
        required_resource_keys={prefix.name(PIPELINE)}, description="Loads tables, as Arrow."
    )
    def loader(context: dg.InitResourceContext) -> TableLoader:
        return TableLoader(getattr(context.resources, prefix.name(PIPELINE)))

    return loader
