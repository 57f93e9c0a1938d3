"""Copies of the videos on S3 that were used last, so that a file's clips share one download."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from autocaption_dagster.hashing import digest_file
from autocaption_dagster.storage.folder import Folder

_MOST_BYTES, _MOST_FILES = 10e9, 100


def fit(sizes: Sequence[int]) -> bool:
    """Whether copies of these sizes would all be kept."""
    return len(sizes) == 1 or (len(sizes) <= _MOST_FILES and sum(sizes) <= _MOST_BYTES)


class Downloads:
    """A copy is named by its hash. Whoever uses one holds a shared lock on it, and so keeps it."""

    def __init__(self, cache: Path) -> None:
        self._root, self._locks = cache / "downloads", cache / "download-locks"

    @contextmanager
    def copy(
        self, folder: Folder, key: str, expected: str | None = None
    ) -> Iterator[tuple[Path, str]]:
        """Yields the copy and its hash, which is not `expected` if the object has changed."""
        with ExitStack() as stack:
            if not expected:
                found = self._download(folder, key, stack)
            else:
                with FileLock(self._locks / expected[:2]):  # Its clips may all ask at once.
                    kept = self._hold(self._root / expected, stack)
                    found = expected if kept else self._download(folder, key, stack)
            yield self._root / found, found

    def _hold(self, file: Path, stack: ExitStack) -> bool:
        with suppress(FileNotFoundError):
            fcntl.flock(stack.enter_context(file.open("rb")), fcntl.LOCK_SH)
            os.utime(file)  # Which also shows that it was not evicted before the lock was had.
            return True
        return False

    def _download(self, folder: Folder, key: str, stack: ExitStack) -> str:
        self._root.mkdir(parents=True, exist_ok=True)
        draft = self._root / f".{uuid4().hex}.draft"
        stack.callback(draft.unlink, missing_ok=True)
        with FileLock(self._locks / "evicting"):
            self._evict()
            file = stack.enter_context(draft.open("wb"))
            fcntl.flock(file, fcntl.LOCK_SH)
        with folder.open(key) as body:
            shutil.copyfileobj(body, file)
        file.flush()
        os.fsync(file.fileno())
        found = digest_file(draft)
        if not self._hold(self._root / found, stack):
            draft.replace(self._root / found)
        return found

    def _evict(self) -> None:
        """Also the drafts of killed runs. The newest copy stays, however large."""
        files = []
        for file in self._root.iterdir():
            with suppress(FileNotFoundError):
                files.append((file.stat().st_mtime, file.stat().st_size, file))
        total = 0
        for place, (_, size, file) in enumerate(sorted(files, reverse=True)):
            total += size
            if file.suffix == ".draft" or place >= _MOST_FILES or (place and total > _MOST_BYTES):
                with suppress(FileNotFoundError, BlockingIOError), file.open("rb") as unused:
                    fcntl.flock(unused, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    file.unlink()
