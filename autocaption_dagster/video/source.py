"""The files of a source: a folder, an S3 prefix, or a list file that names them."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import stamp_of
from autocaption_dagster.progress import log
from autocaption_dagster.storage import Storage, on_s3
from autocaption_dagster.video.list_file import LIST_SUFFIXES, Listed, group_in_name, read_list

SUFFIXES = frozenset(
    ".3gp .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv".split()
)
_UNLISTED = Listed()
Skipped = Callable[[str, str], None]  # Is told a path, and why nothing beneath it is listed.


@dataclass(frozen=True, slots=True)
class File:
    path: str  # Or an s3:// address.
    size: int | None = None
    stamp: str | None = None
    fault: str | None = None
    changed: float = field(default=0, compare=False)  # When. An S3 object appears whole, so has 0.
    listed: Listed = _UNLISTED


def name_skipped(path: str, why: str) -> None:
    log.warning("Skipped %s: %s.", _shown(path), why)


def list_source(source: str, storage: Storage, skipped: Skipped = name_skipped) -> list[File]:
    """Reads no video. A source that is empty or out of reach is an error, never a mass removal."""
    if is_list(source):
        files = _listed_files(source, storage)
    elif on_s3(source):
        files = _objects(source, storage)
    else:
        files = list(map(_local, walk(Path(source), skipped)))
    if not files:
        raise UserError(f"{source} holds no videos (files ending in {' '.join(sorted(SUFFIXES))})")
    return list(map(_grouped, files))


def is_list(source: str) -> bool:
    return source.lower().endswith(LIST_SUFFIXES) and not Path(source).is_dir()


def _grouped(file: File) -> File:
    """The clips that `cut` made of one video stay together, even without their list."""
    group = None if file.listed.group else group_in_name(file.path)
    return replace(file, listed=file.listed._replace(group=group)) if group else file


def _is_video(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def walk(folder: Path, skipped: Skipped = name_skipped) -> list[str]:
    """At any depth, through links, less hidden files."""
    if not folder.is_dir():
        cause = "is not a folder, or a .csv or .jsonl list" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {cause}")
    found: list[str] = []
    top = folder.resolve()
    waiting, entered = [(str(folder), top)], {top}
    while waiting:
        at, real = waiting.pop()
        try:
            entries = sorted(os.scandir(at), key=lambda entry: entry.name)
        except OSError as error:
            if real == top:
                raise UserError(f"{folder} cannot be read: {error.strerror}") from None
            skipped(at, str(error.strerror))
            continue
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            if not _is_folder(entry, skipped):
                found += [entry.path] if _is_video(entry.name) else []
                continue
            inner = Path(entry.path).resolve()
            if real.is_relative_to(inner) or top.is_relative_to(inner):
                skipped(entry.path, "it links back to a folder that holds it")
            elif inner not in entered:
                entered.add(inner)
                waiting.append((entry.path, inner))
    return sorted(found, key=lambda path: path.split(os.sep))  # noqa: PTH206


def _is_folder(entry: os.DirEntry[str], skipped: Skipped) -> bool:
    try:
        return S_ISDIR(entry.stat().st_mode) if entry.is_symlink() else entry.is_dir()
    except OSError as error:
        if not _is_video(entry.name):  # A video is quarantined, with this as its reason.
            skipped(entry.path, str(error.strerror))
        return False


def _shown(path: str) -> str:
    return path.encode(errors="replace").decode()


def _local(path: str, listed: Listed = _UNLISTED) -> File:
    if (shown := _shown(path)) != path:
        return File(shown, fault="its name is not valid UTF-8", listed=listed)
    try:
        stat = Path(path).stat()
    except OSError as error:
        return File(path, fault=error.strerror, listed=listed)
    if not S_ISREG(stat.st_mode):
        return File(path, fault="it is not a regular file", listed=listed)
    return File(path, stat.st_size, stamp_of(stat), None, stat.st_ctime, listed)


def _objects(prefix: str, storage: Storage) -> list[File]:
    folder = storage.folder(prefix)
    return [
        File(folder.address(item.key), item.size, item.stamp)
        for item in folder.items("")
        if _is_video(item.key) and "/." not in f"/{item.key}"
    ]


def _listed_files(source: str, storage: Storage) -> list[File]:
    entries = read_list(source, storage)
    prefixes = {path.rpartition("/")[0] + "/" for path, _ in entries if on_s3(path)}
    objects = {
        prefix + item.key: item
        for prefix in prefixes
        for item in storage.folder(prefix).items("", deep=False)
    }

    def find(path: str, listed: Listed) -> File:
        if not on_s3(path):
            return _local(path, listed)
        with suppress(KeyError):
            return File(path, objects[path].size, objects[path].stamp, listed=listed)
        return File(path, fault="No such file", listed=listed)

    files = [find(*entry) for entry in entries]
    if all(file.fault for file in files):
        raise UserError(
            f"none of the files in {source} can be read, such as {files[0].path}: "
            f"{files[0].fault}; a relative path starts from the list's own folder"
        )
    return files
