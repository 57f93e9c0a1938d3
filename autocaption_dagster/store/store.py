"""The tables of the store, in a folder or on S3: reading their manifests, and committing."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import pyarrow as pa
from pydantic import TypeAdapter

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.storage.folder import Folder, Item
from autocaption_dagster.store.adapters import Adapters
from autocaption_dagster.store.encoding import from_json, from_parquet, to_json, to_parquet
from autocaption_dagster.store.files import Files
from autocaption_dagster.store.format import Format
from autocaption_dagster.store.layout import place, stems
from autocaption_dagster.store.logs import Logs
from autocaption_dagster.store.manifest import Head, Manifest, Partition
from autocaption_dagster.store.signatures import Signatures
from autocaption_dagster.store.tables import TABLES, Row
from autocaption_dagster.store.verified import Verified
from autocaption_dagster.store.work import SavedWork

_FIRST_COMMIT = "work/first-commit"  # Tells one that was cut short from a manifest that was lost.
_HEADS, _MANIFESTS = TypeAdapter(Head), TypeAdapter(Manifest)


class Store:
    """A file that is missing or damaged raises `Damaged`, unless the reader can do without it."""

    def __init__(self, folder: Folder, verified: Verified) -> None:
        self.folder, self.root, self.verified = folder, folder.root, verified
        self.files, self.adapters = Files(folder, verified), Adapters(folder, verified)
        self.work, self.logs = SavedWork(self.files), Logs(self.files)
        self.signatures = Signatures(self.files)
        self.rebuilding: set[Partition] = set()  # Damaged, and taken as not built until committed.
        self._replaced: dict[Partition, bytes | None] = {}
        self._format = Format(self.files)
        self._heads: dict[tuple[str, int, int], Head] = {}  # By the file's key, size and CRC.

    def head(self, partition: Partition, version: str | None = None) -> Head | None:
        return self._load(_HEADS, partition, version)

    def manifest(self, partition: Partition, version: str | None = None) -> Manifest | None:
        return self._load(_MANIFESTS, partition, version)

    def version(self, partition: Partition, version: str) -> Manifest:
        """The manifest of a version that must be there."""
        if manifest := self.manifest(partition, version):
            return manifest
        raise Damaged(self.folder.address(f"{place(partition)}{version}.json"), missing=True)

    def partitions(self, table: str) -> list[Partition]:
        """The partitions that have a folder, though they may hold no commit yet."""
        found = (Partition.at(table, key) for key in self.folder.folders(f"tables/{table}/"))
        return list(filter(None, found))

    def heads(self, table: str) -> list[Head]:
        """The head of each partition's current manifest."""
        with ThreadPoolExecutor(8) as pool:  # On S3, each is a round trip.
            return list(filter(None, pool.map(self.current, self.partitions(table))))

    def manifests(self, table: str) -> Iterator[Manifest]:
        """The current manifest of each partition."""
        for partition in self.partitions(table):
            if manifest := self.manifest(partition):
                yield manifest
            else:
                self._require_uncommitted(partition)

    def current(self, partition: Partition) -> Head | None:
        """As `head`, but it tells a manifest that is lost from one that was never written."""
        if not (head := self.head(partition)):
            self._require_uncommitted(partition)
        return head

    def history(self, partition: Partition) -> Iterator[Manifest]:
        """Every whole version kept of its batch, at any threshold, its current one first."""
        others = self.partitions(partition.table) if partition.batch else []
        beside = [other for other in others if other.batch == partition.batch]
        for each in dict.fromkeys([partition, *beside]):
            yield from self.versions(each)

    def versions(self, partition: Partition) -> Iterator[Manifest]:
        """The partition's undamaged versions, the current one first."""
        items = {item.key: item for item in self.folder.items(place(partition), deep=False)}
        for manifest in self.kept_manifests(partition, items.values()):
            try:
                self.files.check(key := self.key(manifest), items.get(key))
                yield manifest
            except Damaged as damage:
                if not self.rebuilding:  # A run that rebuilds has named it already.
                    self.files.warn("%s, so its work is not used.", damage.fault)

    def kept_manifests(self, partition: Partition, items: Iterable[Item]) -> Iterator[Manifest]:
        """The manifests among `items` that can be read, the current one first."""
        seen = set()
        for name in ("current", *stems(items, ".json")):
            with suppress(Damaged):
                version = None if name == "current" else name
                if name not in seen and (manifest := self._read(_MANIFESTS, partition, version)):
                    seen |= {name, manifest.version}
                    yield manifest

    def ancestors(self, head: Head) -> dict[tuple[Partition, str], Head | None]:
        """Follows the versions that were read, which may be current no longer. None is lost."""
        found: dict[tuple[Partition, str], Head | None] = {}
        waiting = list(reversed(head.upstream))
        while waiting:
            if (version := waiting.pop()) not in found:
                found[version] = None
                with suppress(Damaged):
                    found[version] = read = self.head(*version)
                    waiting += reversed(read.upstream) if read else []
        return found

    def key(self, head: Head) -> str:
        return f"{place(head.partition)}{head.version}.parquet"

    def file(self, head: Head) -> Path:
        """The partition's Parquet file, checked and on this machine."""
        self._table_bytes(head)
        return self.folder.fetch(self.key(head))

    def read(self, head: Head, columns: Sequence[str] | None = None) -> pa.Table:
        schema = TABLES[head.partition.table].schema
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return from_parquet(self._table_bytes(head), wanted)

    def read_stage_columns(self, head: Head) -> pa.Table:
        """Reads the columns that the stage wrote, without those that a commit adds."""
        return self.read(head, list(TABLES[head.partition.table].stage_columns))

    def rows(self, head: Head) -> list[Row]:
        return list(self.read_stage_columns(head).to_pylist())

    @contextmanager
    def building(self, partition: Partition, before_waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps other runs off the partition."""
        with self.folder.lock(f"{place(partition)}lock", str(partition), before_waiting):
            self._replaced[partition] = self.folder.read(f"{place(partition)}current.json")
            try:
                yield
            finally:
                del self._replaced[partition]

    def commit(self, manifest: Manifest, rows: Iterable[Row] | pa.Table) -> None:
        """Writes the partition's file, then makes it current in one step. Call it in `building`."""
        partition, text = manifest.partition, to_json(manifest.model_dump_json())
        at = place(partition)
        self._format.record()
        if self._replaced[partition] is None:
            self.folder.write(at + _FIRST_COMMIT, b"")
        if partition in self.rebuilding or not self._holds(manifest):
            keys = {"batch": partition.batch, "threshold": partition.threshold}
            stamp = keys | {"models": manifest.models, "version": manifest.version}
            schema = TABLES[partition.table].schema
            self.folder.write(self.key(manifest), to_parquet(rows, schema, stamp))
            self.folder.write(f"{at}{manifest.version}.json", text)
        if not self.folder.swap(f"{at}current.json", self._replaced[partition], text):
            raise UserError(f"another run committed {partition} meanwhile; run again")
        self.rebuilding.discard(partition)
        for item in self.folder.items(f"{at}work/"):
            self.folder.delete(item.key)

    def _holds(self, manifest: Manifest) -> bool:
        """Whether this version is stored already, with its lineage."""
        with suppress(Damaged):
            data = self.folder.read(f"{place(manifest.partition)}{manifest.version}.json")
            if data and (stored := from_json(_HEADS, data)) and not stored.erased:
                self.files.check(self.key(manifest))
                return all(self.ancestors(stored).values())
        return False

    def _require_uncommitted(self, partition: Partition) -> None:
        at = place(partition)
        names = set(stems(self.folder.items(at, deep=False), ".json"))
        if not names or "current" in names or partition in self.rebuilding:
            return
        # In this order, since a first commit may end meanwhile.
        if all(self.folder.read(at + name) is None for name in (_FIRST_COMMIT, "current.json")):
            raise Damaged(self.folder.address(f"{at}current.json"), missing=True)

    def _table_bytes(self, head: Head) -> bytes:
        key = self.key(head)
        data = self.files.fetch(key, lambda data: data if self.files.is_whole(data) else None)
        if data is None:
            raise Damaged(self.folder.address(key), missing=True)
        return data

    def _load[Kind: Head](
        self, kind: TypeAdapter[Kind], partition: Partition, version: str | None
    ) -> Kind | None:
        lost = version is None and partition in self.rebuilding
        return None if lost else self._read(kind, partition, version)

    def _read[Kind: Head](
        self, kind: TypeAdapter[Kind], partition: Partition, version: str | None
    ) -> Kind | None:
        key = f"{place(partition)}{version or 'current'}.json"
        if version:
            return self.files.fetch(key, lambda data: self._parse(kind, key, data))
        if (data := self.folder.read(key)) is None:
            return None
        if found := self._parse(kind, key, data):
            return found
        self.verified.forget()
        raise Damaged(self.folder.address(key))

    def _parse[Kind: Head](self, kind: TypeAdapter[Kind], key: str, data: bytes) -> Kind | None:
        """Each status reads the heads of every batch, and few have changed since the last."""
        if kind is not _HEADS:
            return from_json(kind, data)
        file = key, len(data), zlib.crc32(data)
        if file not in self._heads and (head := from_json(_HEADS, data)):
            self._heads[file] = head
        return cast(Kind | None, self._heads.get(file))
