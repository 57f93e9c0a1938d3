"""A report's folder, where people may keep files of their own beside the report's."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from uuid import uuid4

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.hashing import digest, digest_file
from autocaption_dagster.report.scripts import read_script

LEDGER = ".autocaption-report"  # A line for each file written: its name, and its content's hash.
_NAME = r"(?:(?:data|frames|videos)/)?\w[^/\s]*"
_PAGES = "index.html video.html videos.js common.js overview.js tree.js video.js report.css".split()


class ReportFolder:
    """It replaces or deletes only a file that still holds what a report wrote."""

    def __init__(self, path: Path) -> None:
        self.path, self._ledger, self._adding = path, path / LEDGER, Lock()
        if path.exists() and any(path.iterdir()) and not self._ledger.exists():
            raise UserError(f"{path} holds other files than a report; choose another --out")
        path.mkdir(parents=True, exist_ok=True)
        self._ledger.touch()
        if not self._ledger.stat().st_size:
            self._save({name: self._content(name) for name in self._named_by_the_pages()})
        self._ours: dict[str, set[str]] = defaultdict(set)
        lines = self._ledger.read_text(encoding="utf-8", errors="replace")
        for name, content in re.findall(rf"(?m)^({_NAME}) (\w+)$", lines):
            self._ours[name].add(content)
        self._written: dict[str, str | None] = {}
        for name in _PAGES:  # Before any is written, so that a refusal leaves the last report.
            self._require_ours(name)

    def write(self, name: str, data: bytes) -> None:
        (draft := self._draft(name)).write_bytes(data)
        self._place(draft, name)

    def link(self, name: str, target: Path) -> None:
        (draft := self._draft(name)).symlink_to(target)
        self._place(draft, name)

    def keep(self, name: str) -> bool:
        """Whether an earlier report's file is there unchanged. If so, it stays."""
        if kept := (content := self._content(name)) in self._ours.get(name, ()):
            self._written[name] = content
        return kept

    def finish(self) -> None:
        """Deletes what is left of removed videos."""
        for name in self._ours.keys() - self._written.keys():
            self._delete(name)
        self._save(self._written)

    def remove(self, unwanted: Callable[[str], bool]) -> None:
        """In place of `finish`: deletes the files whose names are unwanted, and keeps the rest."""
        for name in filter(unwanted, self._ours):
            self._delete(name)
        lines = self._ledger.read_text(encoding="utf-8", errors="replace").splitlines(True)
        kept = (line for line in lines if not unwanted(line.partition(" ")[0]))
        replace_text(self._ledger, "".join(kept))

    def _delete(self, name: str) -> None:
        if self._content(name) in self._ours[name]:
            (self.path / name).unlink()

    def _draft(self, name: str) -> Path:
        (folder := (self.path / name).parent).mkdir(exist_ok=True)
        return folder / f".{uuid4().hex}.draft"

    def _place(self, draft: Path, name: str) -> None:
        try:
            if (content := _content(draft)) != self._content(name):
                self._require_ours(name)
                # The ledger goes first, so that an interrupted report still knows its files.
                with self._adding, self._ledger.open("a", encoding="utf-8") as ledger:
                    ledger.write(f"{name} {content}\n")
                draft.replace(self.path / name)
            self._written[name] = content
        finally:
            draft.unlink(missing_ok=True)

    def _require_ours(self, name: str) -> None:
        if self._content(name) not in (None, *self._ours.get(name, ())):
            raise UserError(
                f"{self.path / name} is not as a report wrote it; move it, or choose another --out"
            )

    def _content(self, name: str) -> str | None:
        return _content(self.path / name)

    def _save(self, contents: dict[str, str | None]) -> None:
        lines = (f"{name} {content}\n" for name, content in contents.items() if content)
        replace_text(self._ledger, "".join(lines))

    def _named_by_the_pages(self) -> list[str]:
        """The files of a report whose ledger is empty."""
        videos = set()
        with suppress(OSError, ValueError, KeyError, TypeError):
            videos = {video["id"] for video in read_script(self.path / "videos.js")["videos"]}
        files = [
            *self.path.glob("data/*.js"),
            *self.path.glob("frames/*.jpg"),
            *filter(Path.is_symlink, self.path.glob("videos/*")),
        ]
        return _PAGES + [f"{f.parent.name}/{f.name}" for f in files if f.stem in videos]


def _content(file: Path) -> str | None:
    if file.is_symlink():
        return digest(str(file.readlink()))
    if file.is_file():
        return digest_file(file)
    return "other" if os.path.lexists(file) else None
