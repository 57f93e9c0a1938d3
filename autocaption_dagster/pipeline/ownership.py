"""A store holds the tables of one source, however many homes share it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.hashing import digest_stream
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.index import file_of
from autocaption_dagster.storage import Storage
from autocaption_dagster.store.layout import place
from autocaption_dagster.store.manifest import INDEX, Head
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.list_file import read_list
from autocaption_dagster.video.source import File, is_list, list_source

_SAMPLE = 16


class Ownership:
    """The index names its source. Only a home that has shared that source may move it."""

    def __init__(self, home: Home, store: Store, storage: Storage) -> None:
        self._home, self._store, self._storage = home, store, storage

    def other_source(self, source: str | None, index: Head | None) -> str | None:
        """Says whose tables the store holds, unless they are this home's."""
        if not source or not index:
            return None
        if index.source:
            ours, other = index.source in (source, self._remembered()), index.source
        elif Path(self._store.folder.address("")).is_relative_to(self._home.path):
            return None
        else:
            paths = [row["path"] for row in self._videos(index)]
            ours = not paths or self._covers(source, paths)
            other = f"such as {min(paths, default='')}"
        return None if ours else f"the store holds the tables of another source ({other})"

    def require(self, source: str | None, files: Sequence[File] = ()) -> None:
        """Refuses another source's store, unless `files` show that its videos have only moved."""
        index = self._index()
        if index and (why := self.other_source(source, index)) and not self._moved(index, files):
            raise UserError(
                f"{why}, and this home reads {source}; give it another `store` than "
                f"{self._store.folder.address('')}, or set its `videos` to the store's source"
            )
        if index and index.source == source:
            self.remember(source)

    def remember(self, source: str) -> None:
        if self._remembered() != source:
            replace_text(self._home.indexed_source, source)

    def _remembered(self) -> str | None:
        with suppress(FileNotFoundError):
            return self._home.indexed_source.read_text(encoding="utf-8", errors="replace")
        return None

    def _index(self) -> Head | None:
        """Damage to its current manifest must not leave the store to any home that comes."""
        with suppress(Damaged):
            if head := self._store.head(INDEX):
                return head
        kept = self._store.kept_manifests(INDEX, self._store.folder.items(place(INDEX)))
        return max(kept, key=lambda manifest: manifest.committed, default=None)

    def _videos(self, index: Head) -> list[Row]:
        with suppress(Damaged):
            rows = self._store.read(
                index, ["video_id", "file_id", "path", "size", "fault"]
            ).to_pylist()
            return [row for row in rows if row["path"] and not row["fault"]]
        return []

    def _covers(self, source: str, paths: list[str]) -> bool:
        """Whether most of `paths` are in this source, for an index that names none."""
        listed = dict(read_list(source, self._storage)) if is_list(source) else {}
        covered = sum(path in listed or path.startswith(f"{source}/") for path in paths)
        return 2 * covered > len(paths)

    def _moved(self, index: Head, files: Sequence[File]) -> bool:
        """Whether the store's source is gone, and most of a sample of its videos are `files`."""
        if not files or (index.source and self._lists(index.source)):
            return False
        sample = dict(sorted({(file_of(r), r["size"]) for r in self._videos(index)})[:_SAMPLE])
        sizes = set(sample.values())
        found = {self._id(file) for file in files if file.size in sizes}
        return 2 * len(found & sample.keys()) > len(sample)

    def _lists(self, source: str) -> bool:
        with suppress(UserError, OSError):
            return bool(list_source(source, self._storage, lambda *_: None))
        return False

    def _id(self, file: File) -> str | None:
        folder, name = self._storage.file(file.path)
        with suppress(OSError), folder.open(name) as data:
            return digest_stream(data)
        return None
