"""The store, in a folder or on S3.

format.json
tables/<table>/<partition>/current.json         the manifest that readers follow
tables/<table>/<partition>/<version>.parquet    immutable, beside its own <version>.json
tables/<table>/<partition>/work/                results that wait for a commit
adapters/<fingerprint>/
<log>/<id>.parquet                              model_calls, and people's reviews
copies/<log>/<id>.parquet                       the same again, since nothing can rebuild them
damaged/                                        what a run has replaced, and not deleted
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar
from uuid import uuid4

import pyarrow as pa
from pydantic import TypeAdapter

from autocaption_dagster.checksum import Damaged, matches_checksum
from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log
from autocaption_dagster.storage.folder import Folder, Item
from autocaption_dagster.store.adapters import Adapters
from autocaption_dagster.store.encoding import (
    decodes,
    from_json,
    from_parquet,
    to_json,
    to_parquet,
)
from autocaption_dagster.store.manifest import Head, Manifest, Partition
from autocaption_dagster.store.tables import LOGS, TABLES, Output, Row
from autocaption_dagster.store.verified import Verified

FORMAT = 1
COPIES = "copies/"
_FIRST_COMMIT = "work/first-commit"  # Tells one that was cut short from a manifest that was lost.
_HEADS, _MANIFESTS, _OUTPUTS = TypeAdapter(Head), TypeAdapter(Manifest), TypeAdapter(Output)
Kind = TypeVar("Kind", bound=Head)
Value = TypeVar("Value")


def place(partition: Partition) -> str:
    return f"tables/{partition.table}/{partition.key}/"


def empty(schema: pa.Schema) -> pa.Table:
    """`schema.empty_table` would import pandas, which takes longer than most queries."""
    return pa.Table.from_batches([], schema)


class Store:
    """A file that is missing or damaged raises `Damaged`, unless the reader can do without it."""

    def __init__(self, folder: Folder, verified: Verified) -> None:
        self.folder, self.root, self.verified = folder, folder.root, verified
        self.adapters = Adapters(folder, verified)
        self.rebuilding: set[Partition] = set()  # Damaged, and taken as not built until committed.
        self._replaced: dict[Partition, bytes | None] = {}
        self._warn = cache(log.warning)  # Once for each message.
        self._format = _format_in(folder.read("format.json"))
        if self._format > FORMAT:
            raise UserError(
                f"{folder.address('format.json')} says that the store has format {self._format}, "
                f"and this release reads up to {FORMAT}; upgrade AutoCaption"
            )

    def head(self, partition: Partition, version: str | None = None) -> Head | None:
        return self._load(_HEADS, partition, version)

    def manifest(self, partition: Partition, version: str | None = None) -> Manifest | None:
        return self._load(_MANIFESTS, partition, version)

    def version(self, partition: Partition, version: str) -> Manifest:
        """One that must be there."""
        if manifest := self.manifest(partition, version):
            return manifest
        raise Damaged(self.folder.address(f"{place(partition)}{version}.json"), missing=True)

    def partitions(self, table: str) -> list[Partition]:
        """Those that have a folder, though they may hold no commit yet."""
        found = (Partition.at(table, key) for key in self.folder.folders(f"tables/{table}/"))
        return list(filter(None, found))

    def heads(self, table: str) -> list[Head]:
        """Of each partition's current manifest."""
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
        """The whole ones, the current one first."""
        items = {item.key: item for item in self.folder.items(place(partition), deep=False)}
        for manifest in self.kept_manifests(partition, items.values()):
            try:
                self.check_file(key := self.key(manifest), items.get(key))
                yield manifest
            except Damaged as damage:
                if not self.rebuilding:  # A run that rebuilds has named it already.
                    self._warn("%s, so its work is not used.", damage.fault)

    def kept_manifests(self, partition: Partition, items: Iterable[Item]) -> Iterator[Manifest]:
        """Those among its `items` that can be read, the current one first."""
        seen = set()
        for name in ("current", *_stems(items, ".json")):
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
        """On this machine, and checked."""
        self._table_bytes(head)
        return self.folder.fetch(self.key(head))

    def read(self, head: Head, columns: Sequence[str] | None = None) -> pa.Table:
        schema = TABLES[head.partition.table].schema
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return from_parquet(self._table_bytes(head), wanted)

    def own(self, head: Head) -> pa.Table:
        """The columns that its stage wrote."""
        return self.read(head, list(TABLES[head.partition.table].own_columns))

    def rows(self, head: Head) -> list[Row]:
        return list(self.own(head).to_pylist())

    def check_file(self, key: str, listed: Item | None = None) -> None:
        """Reads a Parquet file in the store itself, unless `listed` shows it unchanged."""

        def check() -> bool:
            if not self._whole(data := self.folder.read(key)):
                raise Damaged(self.folder.address(key), missing=data is None)
            return True

        if listed:
            self.verified.holds((self.folder.address(key), listed.stamp), check)
        else:
            check()

    @contextmanager
    def building(self, partition: Partition, before_waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps other runs off the partition."""
        with self.folder.lock(f"{place(partition)}lock", str(partition), before_waiting):
            self._replaced[partition] = self.folder.read(f"{place(partition)}current.json")
            try:
                yield
            finally:
                del self._replaced[partition]

    def commit(self, manifest: Manifest, rows: Iterable[Row]) -> None:
        """Writes the partition's file, then makes it current in one step. Call it in `building`."""
        partition, text = manifest.partition, to_json(manifest.model_dump_json())
        at = place(partition)
        if not self._format:
            self._write_format()
        if self._replaced[partition] is None:
            self.folder.write(at + _FIRST_COMMIT, b"")
        if partition in self.rebuilding or not self._holds(manifest):
            own = {"batch": partition.batch, "threshold": partition.threshold}
            stamp = own | {"models": manifest.models, "version": manifest.version}
            schema = TABLES[partition.table].schema
            self.folder.write(self.key(manifest), to_parquet(rows, schema, stamp))
            self.folder.write(f"{at}{manifest.version}.json", text)
        if not self.folder.swap(f"{at}current.json", self._replaced[partition], text):
            raise UserError(f"another run committed {partition} meanwhile; run again")
        self.rebuilding.discard(partition)
        for item in self.folder.items(f"{at}work/"):
            self.folder.delete(item.key)

    def waiting(self, partition: Partition) -> set[str]:
        """The fingerprints of the results that are saved whole, but not yet committed."""
        found = set()
        for fingerprint in _stems(self.folder.items(f"{place(partition)}work/"), ".json"):
            try:
                self.saved(partition, fingerprint)
                found.add(fingerprint)
            except Damaged as damage:
                self._warn("%s, so its work is not used.", damage.fault)
        return found

    def saved(self, partition: Partition, fingerprint: str) -> Output:
        data = self.folder.read(key := f"{place(partition)}work/{fingerprint}.json")
        if data and matches_checksum(data) is not False:
            with suppress(ValueError):  # Pydantic's own parser refuses half of a surrogate pair.
                return _OUTPUTS.validate_python(json.loads(data))
        raise Damaged(self.folder.address(key), missing=data is None)

    def save(self, partition: Partition, fingerprint: str, output: Output) -> None:
        text = to_json(json.dumps(vars(output)))
        self.folder.write(f"{place(partition)}work/{fingerprint}.json", text)

    def log(self, name: str) -> pa.Table:
        """Its rows, in the order of its files' names."""
        with ThreadPoolExecutor(8) as pool:
            files = list(pool.map(self.log_file, self.log_keys(name)))
        return pa.concat_tables([empty(LOGS[name]), *(from_parquet(f, LOGS[name]) for f in files)])

    def log_keys(self, name: str) -> list[str]:
        items = (item for at in (COPIES, "") for item in self.folder.items(f"{at}{name}/"))
        return [f"{name}/{stem}.parquet" for stem in sorted(set(_stems(items, ".parquet")))]

    def log_file(self, key: str) -> bytes:
        """The bytes of a log's file, or else of its copy."""
        if (data := self.folder.read(key)) and self._whole(data):
            return data
        if (copy := self.folder.read(COPIES + key)) and self._whole(copy):
            fault = Damaged(self.folder.address(key), missing=data is None).fault
            self._warn("%s, so its copy is read; `autocaption run` puts it back.", fault)
            return copy
        found = [at for at, held in ((key, data), (COPIES + key, copy)) if held is not None]
        first, *others = map(self.folder.address, found or [key])
        raise Damaged(
            first,
            remedy="nothing can rebuild it, so restore it from a backup, or to go on without its "
            f"rows, move {' and '.join(['it', *others])} out of the store",
        )

    def save_log(self, name: str, part: str, rows: list[Row]) -> None:
        data = to_parquet(rows, LOGS[name], {})
        for at in ("", COPIES):
            self.folder.write(f"{at}{name}/{part}.parquet", data)

    def set_aside(self, *keys: str) -> None:
        """Keeps what is about to be written over."""
        aside = f"damaged/{uuid4().hex[:8]}/"
        for key in keys:
            if (data := self.folder.read(key)) is not None:
                self.folder.write(aside + key, data)

    def _write_format(self) -> None:
        if (found := self.folder.read("format.json")) is not None and not _format_in(found):
            log.warning("%s is damaged; writing it again.", self.folder.address("format.json"))
            self.set_aside("format.json")
        self.folder.write("format.json", json.dumps({"format": FORMAT}).encode())
        self._format = FORMAT

    def _holds(self, manifest: Manifest) -> bool:
        """Whether this version is stored already, with its lineage."""
        with suppress(Damaged):
            data = self.folder.read(f"{place(manifest.partition)}{manifest.version}.json")
            if data and (stored := from_json(_HEADS, data)):
                self.check_file(self.key(manifest))
                return all(self.ancestors(stored).values())
        return False

    def _require_uncommitted(self, partition: Partition) -> None:
        at = place(partition)
        names = set(_stems(self.folder.items(at, deep=False), ".json"))
        if not names or "current" in names or partition in self.rebuilding:
            return
        # In this order, since a first commit may end meanwhile.
        if all(self.folder.read(at + name) is None for name in (_FIRST_COMMIT, "current.json")):
            raise Damaged(self.folder.address(f"{at}current.json"), missing=True)

    def _whole(self, data: bytes | None) -> bool:
        if not data:
            return False
        if (matches := matches_checksum(data)) is not None:
            return matches
        return self.verified.holds((len(data), zlib.crc32(data)), lambda: decodes(data))

    def _table_bytes(self, head: Head) -> bytes:
        data = self._fetch(key := self.key(head), lambda data: data if self._whole(data) else None)
        if data is None:
            raise Damaged(self.folder.address(key), missing=True)
        return data

    def _load(
        self, kind: TypeAdapter[Kind], partition: Partition, version: str | None
    ) -> Kind | None:
        lost = version is None and partition in self.rebuilding
        return None if lost else self._read(kind, partition, version)

    def _read(
        self, kind: TypeAdapter[Kind], partition: Partition, version: str | None
    ) -> Kind | None:
        key = f"{place(partition)}{version or 'current'}.json"
        if version:
            return self._fetch(key, lambda data: from_json(kind, data))
        if (data := self.folder.read(key)) is None:
            return None
        if found := from_json(kind, data):
            return found
        self.verified.forget()
        raise Damaged(self.folder.address(key))

    def _fetch(self, key: str, parse: Callable[[bytes], Value | None]) -> Value | None:
        """A file that never changes; None if it is missing. A damaged copy is fetched again."""
        for again in (False, True):
            if not (file := self.folder.fetch(key, again=again)).exists():
                return None
            if (found := parse(file.read_bytes())) is not None:
                return found
        self.verified.forget()
        raise Damaged(self.folder.address(key))


def _format_in(data: bytes | None) -> int:
    """0 if it cannot be told."""
    with suppress(ValueError, KeyError, TypeError):
        return max(0, int(json.loads(data or "")["format"]))
    return 0


def _stems(items: Iterable[Item], suffix: str) -> list[str]:
    keys = (PurePosixPath(item.key) for item in items)
    return [key.stem for key in keys if key.suffix == suffix and not key.name.startswith(".")]
