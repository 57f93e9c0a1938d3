"""Files that several runs share: writes that a reader sees whole or not at all, and locks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from filelock import FileLock, Timeout

from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yields a draft to write, which takes `path`'s place: with `sync`, once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        yield draft
        if sync:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a draft to fill, which appears at `path` only once it is whole."""
    if (exists := path.exists()) and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} exists already; choose a new folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path if exists else path.parent, prefix=".") as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        yield draft
        if exists:  # It must stay: it may be a link, a mounted volume or a shell's own folder.
            for part in list(draft.iterdir()):
                part.rename(path / part.name)
        else:
            draft.replace(path)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def locked(
    path: Path, waiting_for: str, before_waiting: Callable[[], None] | None = None
) -> Iterator[None]:
    """Holds a lock that the system frees if the process dies."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another run to finish with %s", waiting_for)
        if before_waiting:
            before_waiting()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def expanded(path: str | Path) -> Path:
    """As a shell reads it. `Path.expanduser` would raise at "~clips", which names no user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
