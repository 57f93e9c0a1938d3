"""The store, in a folder or on S3.

format.json
tables/<table>/<partition>/current.json         the manifest that readers follow
tables/<table>/<partition>/<version>.parquet    immutable, beside its own <version>.json
tables/<table>/<partition>/work/                results that wait for a commit
adapters/<fingerprint>/
<log>/<id>.parquet                              model_calls, and people's reviews
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from autocaption_dagster.errors import UserError
from autocaption_dagster.storage.folder import Folder
from autocaption_dagster.store.manifest import Head, Manifest, Partition
from autocaption_dagster.store.tables import LOGS, TABLES, Output, Row

FORMAT = 1
ADAPTER_RECORD = "autocaption.json"  # Written last, so an adapter that has it is whole.
_ROWS_A_PIECE, _PIECES_A_GROUP = 256, 16  # Only one piece is Python objects at a time.
Kind = TypeVar("Kind", bound=Head)
Value = TypeVar("Value")


def place(partition: Partition) -> str:
    return f"tables/{partition.table}/{partition.key}/"


def empty(schema: pa.Schema) -> pa.Table:
    """`schema.empty_table` would import pandas, which takes longer than most queries."""
    return pa.Table.from_batches([], schema)


class Store:
    def __init__(self, folder: Folder) -> None:
        self.folder, self.root = folder, folder.root
        self._replaced: dict[Partition, bytes | None] = {}
        self._format = folder.read("format.json")
        if self._format and (found := json.loads(self._format)["format"]) > FORMAT:
            raise UserError(
                f"the store {folder.address('')} has format {found}, and this release reads up to "
                f"{FORMAT}; upgrade AutoCaption"
            )

    def head(self, partition: Partition, version: str | None = None) -> Head | None:
        return self._load(Head, place(partition), version)

    def manifest(self, partition: Partition, version: str | None = None) -> Manifest | None:
        return self._load(Manifest, place(partition), version)

    def heads(self, table: str) -> list[Head]:
        """Of each partition's current manifest."""
        places = [f"tables/{table}/{key}/" for key in self.folder.folders(f"tables/{table}/")]
        with ThreadPoolExecutor(8) as pool:  # On S3, each is a round trip.
            return list(filter(None, pool.map(lambda at: self._load(Head, at, None), places)))

    def manifests(self, table: str) -> Iterator[Manifest]:
        """The current manifest of each partition."""
        for key in self.folder.folders(f"tables/{table}/"):
            if manifest := self._load(Manifest, f"tables/{table}/{key}/", None):
                yield manifest

    def history(self, partition: Partition) -> Iterator[Manifest]:
        """Every version kept of its batch, at any threshold, its current one first."""
        if current := self.manifest(partition):
            yield current
        table = f"tables/{partition.table}/"
        beside = [k for k in self.folder.folders(table) if k.startswith(f"{partition.batch}_")]
        for key in dict.fromkeys([partition.key, *beside]):
            for version in self._stems(f"{table}{key}/", ".json"):
                if version != "current" and (
                    old := self._load(Manifest, f"{table}{key}/", version)
                ):
                    yield old

    def ancestors(self, head: Head) -> dict[tuple[Partition, str], Head | None]:
        """Follows the versions that were read, which may be current no longer. None is lost."""
        found: dict[tuple[Partition, str], Head | None] = {}
        waiting = list(reversed(head.upstream))
        while waiting:
            if (version := waiting.pop()) not in found:
                found[version] = read = self.head(*version)
                waiting += reversed(read.upstream) if read else []
        return found

    def key(self, head: Head) -> str:
        return f"{place(head.partition)}{head.version}.parquet"

    def file(self, head: Head) -> Path:
        return self.folder.fetch(self.key(head))

    def read(self, head: Head, columns: Sequence[str] | None = None) -> pa.Table:
        """A column that was added to the table since the file was written is null."""
        schema = TABLES[head.partition.table].schema
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        with pq.ParquetFile(self.file(head)) as file:
            return _with_columns(file.read(wanted.names, use_threads=False), wanted)

    def own(self, head: Head) -> pa.Table:
        """The columns that its stage wrote."""
        return self.read(head, list(TABLES[head.partition.table].own_columns))

    def rows(self, head: Head) -> list[Row]:
        return list(self.own(head).to_pylist())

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
        partition, text = manifest.partition, manifest.model_dump_json().encode()
        at = place(partition)
        if not self._format:
            self._format = json.dumps({"format": FORMAT}).encode()
            self.folder.write("format.json", self._format)
        if self.folder.read(f"{at}{manifest.version}.json") is None:
            own = {"batch": partition.batch, "threshold": partition.threshold}
            stamp = own | {"models": manifest.models, "version": manifest.version}
            schema = TABLES[partition.table].schema
            self.folder.write(self.key(manifest), _parquet(rows, schema, stamp))
            self.folder.write(f"{at}{manifest.version}.json", text)
        if not self.folder.swap(f"{at}current.json", self._replaced[partition], text):
            raise UserError(f"another run committed {partition} meanwhile; run again")
        for item in self.folder.items(f"{at}work/"):
            self.folder.delete(item.key)

    def waiting(self, partition: Partition) -> set[str]:
        """The fingerprints of the results that are saved, but not yet committed."""
        return set(self._stems(f"{place(partition)}work/", ".json"))

    def saved(self, partition: Partition, fingerprint: str) -> Output:
        with self.folder.open(f"{place(partition)}work/{fingerprint}.json") as file:
            return Output(**json.load(file))

    def save(self, partition: Partition, fingerprint: str, output: Output) -> None:
        text = json.dumps(vars(output))
        self.folder.write(f"{place(partition)}work/{fingerprint}.json", text.encode())

    def adapter(self, path: str) -> Path | None:
        """The folder on this machine of a finished adapter, given its `path` in the store."""
        if not self.folder.fetch(f"{path}/{ADAPTER_RECORD}").exists():
            return None
        for item in self.folder.items(f"{path}/"):
            self.folder.fetch(item.key)
        return self.root / path

    def save_adapter(self, path: str, finished: Path) -> Path:
        """Copies in a folder that holds an adapter and its record."""
        files = [file.relative_to(finished) for file in finished.rglob("*") if file.is_file()]
        for name in sorted(files, key=lambda name: name == Path(ADAPTER_RECORD)):
            self.folder.write(f"{path}/{name.as_posix()}", (finished / name).read_bytes())
        folder = self.adapter(path)
        assert folder
        return folder

    def log(self, name: str) -> pa.Table:
        """Its rows, in the order of its files' names."""
        keys = [f"{name}/{stem}.parquet" for stem in self._stems(f"{name}/", ".parquet")]
        with ThreadPoolExecutor(8) as pool:
            files = [pq.ParquetFile(BytesIO(d)) for d in pool.map(self.folder.read, keys) if d]
        parts = [_with_columns(file.read(use_threads=False), LOGS[name]) for file in files]
        return pa.concat_tables([empty(LOGS[name]), *parts])

    def save_log(self, name: str, part: str, rows: list[Row]) -> None:
        self.folder.write(f"{name}/{part}.parquet", _parquet(rows, LOGS[name], {}))

    def _stems(self, prefix: str, suffix: str) -> Iterable[str]:
        keys = (PurePosixPath(item.key) for item in self.folder.items(prefix, deep=False))
        return [key.stem for key in keys if key.suffix == suffix]

    def _load(self, kind: type[Kind], at: str, version: str | None) -> Kind | None:
        if version is None:
            text = self.folder.read(f"{at}current.json")
        else:
            file = self.folder.fetch(f"{at}{version}.json")
            text = file.read_bytes() if file.exists() else None
        return kind.model_validate_json(text) if text else None


def _with_columns(found: pa.Table, schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> pa.Array:
        stored = field.name in found.column_names
        return found[field.name] if stored else pa.nulls(len(found), field.type)

    return pa.Table.from_arrays([column(field) for field in schema], schema=schema)


def _parquet(rows: Iterable[Row], schema: pa.Schema, stamp: Row) -> bytes:
    file, stamped = BytesIO(), (stamp | row for row in rows)
    pieces = (pa.Table.from_pylist(piece, schema) for piece in _batched(stamped, _ROWS_A_PIECE))
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _batched(pieces, _PIECES_A_GROUP):
            writer.write_table(pa.concat_tables(group))
    return file.getvalue()


def _batched(values: Iterator[Value], size: int) -> Iterator[list[Value]]:
    """Python 3.11 has no `itertools.batched`."""
    return iter(lambda: list(islice(values, size)), [])
