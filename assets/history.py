"""What Dagster's history says of each partition, against what the store holds."""

from functools import cache

import dagster as dg
from dagster._core.definitions.data_version import (
    DATA_VERSION_TAG,
    get_input_data_version_tag,
)
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from autocaption_dagster.assets.partitions import key_of, partitioning
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION


class History:
    def __init__(
        self, instance: dg.DagsterInstance, prefix: Prefix, thresholds: list[float]
    ) -> None:
        self._instance, self._prefix, self._thresholds = instance, prefix, thresholds
        self.refresh()

    def refresh(self) -> None:
        """Answers are kept until this is called."""
        self._versions, self._failed = cache(self._read_versions), cache(self._read_failed)
        self._event_ids = cache(self._read_event_ids)
        self._index_version = cache(self._read_index_version)

    def is_behind(self, partition: Partition, status: Status) -> bool:
        """Whether Dagster shows a partition that is up to date as missing, failed or unsynced."""
        table, key, head = partition.table, key_of(partition) or "", status.head(partition)
        if head is None or self._versions(table).get(key) != head.version:
            return True
        if key in self._failed(table):
            return True
        own = self._event_ids(table)[key]
        if table == RAW_VIDEOS.name:
            read = self._tags(table, [own]).get(get_input_data_version_tag(self._index_key))
            return read != self._index_version()
        sources = [*status.sources(partition), *status.sources(partition, optional=True)]
        return any(self._event_ids(s.table).get(key_of(s) or "", 0) > own for s in sources)

    def index_version(self, manifest: Manifest, status: Status, *, followed: bool) -> str:
        """Dagster holds every batch against the whole index, so a new version unsyncs them all.

        It is therefore kept back, unless a built batch has changed and no run is to rebuild it.
        """
        changed = not followed and any(
            status.head(batch) and status.pending(batch)
            for batch in status.partitions(RAW_VIDEOS.name)
        )
        return manifest.version if changed else self._index_version() or manifest.version

    @property
    def _index_key(self) -> dg.AssetKey:
        return self._prefix.key(INDEX.table)

    def _read_index_version(self) -> str | None:
        return self._tags(INDEX.table, None).get(DATA_VERSION_TAG)

    def _tags(self, table: str, event_ids: list[int] | None) -> dict[str, str]:
        """Of the latest materialization among these."""
        wanted = dg.AssetRecordsFilter(self._prefix.key(table), storage_ids=event_ids)
        records = self._instance.fetch_materializations(wanted, limit=1).records
        event = records[0].asset_materialization if records else None
        return dict(event.tags or {}) if event else {}

    def _read_versions(self, table: str) -> dict[str, str | None]:
        found = self._instance.event_log_storage.get_latest_tags_by_partition(
            self._prefix.key(table), _MATERIALIZED, [DATA_VERSION_TAG]
        )
        return {key: tags.get(DATA_VERSION_TAG) for key, tags in found.items()}

    def _read_event_ids(self, table: str) -> dict[str, int]:
        key = self._prefix.key(table)
        return dict(self._instance.get_latest_storage_id_by_partition(key, _MATERIALIZED))

    def _read_failed(self, table: str) -> set[str]:
        partitions = partitioning(TABLES[table], self._prefix, self._thresholds)
        assert partitions
        found = self._instance.get_status_by_partition(
            self._prefix.key(table), list(self._versions(table)), partitions
        )
        return {key for key, state in (found or {}).items() if state == AssetPartitionStatus.FAILED}
