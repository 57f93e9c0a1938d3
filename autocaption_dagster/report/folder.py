"""A report's folder, where people may keep files of their own beside the report's."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from threading import Lock
from uuid import uuid4

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.hashing import digest, digest_file, digest_stream
from autocaption_dagster.report.scripts import read_script

LEDGER = ".autocaption-report"  # A line for each file written: its name, and its content's hash.
_NAME = r"(?:(?:data|frames|videos)/)?\w[^/\s]*"
PAGES = Path(__file__).with_name("pages")
ASSETS = sorted([*PAGES.glob("*.js"), *PAGES.glob("*.css")])  # They are copied as they are.
# All that a report had before it listed its files.
_UNLISTED = "index.html video.html videos.js common.js overview.js tree.js video.js report.css"


class ReportFolder:
    """It replaces or deletes only a file that still holds what a report wrote."""

    def __init__(self, path: Path) -> None:
        self.path, self._ledger = path, path / LEDGER
        self._adding, self._linking = Lock(), Lock()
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
        # Before any is written, so that a refusal leaves the last report.
        for name in ("index.html", "video.html", "videos.js"):
            self._require_ours(name, self._content(name))
        for file in ASSETS:
            self._is_new(file.name, digest_file(file))

    def write(self, name: str, data: bytes) -> None:
        if self._is_new(name, content := digest_stream(BytesIO(data))):
            with self._draft(name) as draft:
                draft.write_bytes(data)
                self._place(draft, name, content)

    def link(self, name: str, target: Path) -> None:
        with self._linking:  # Two clips may ask for the same link at once.
            if self._is_new(name, content := digest(str(target))):
                with self._draft(name) as draft:
                    draft.symlink_to(target)
                    self._place(draft, name, content)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yields a draft to write, for what is too large to hold in memory."""
        with self._draft(name) as draft:
            yield draft
            if self._is_new(name, content := digest_file(draft)):
                self._place(draft, name, content)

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

    @contextmanager
    def _draft(self, name: str) -> Iterator[Path]:
        (folder := (self.path / name).parent).mkdir(exist_ok=True)
        draft = folder / f".{uuid4().hex}.draft"
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _is_new(self, name: str, content: str) -> bool:
        """Whether the file must be written. Refuses if that would replace someone else's."""
        self._written[name] = content
        if (present := self._content(name)) != content:
            self._require_ours(name, present)
        return present != content

    def _place(self, draft: Path, name: str, content: str) -> None:
        # The ledger goes first, so that an interrupted report still knows its files.
        with self._adding, self._ledger.open("a", encoding="utf-8") as ledger:
            ledger.write(f"{name} {content}\n")
        draft.replace(self.path / name)

    def _require_ours(self, name: str, present: str | None) -> None:
        if present not in (None, *self._ours.get(name, ())):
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
        return _UNLISTED.split() + [f"{f.parent.name}/{f.name}" for f in files if f.stem in videos]


def _content(file: Path) -> str | None:
    if file.is_symlink():
        return digest(str(file.readlink()))
    if file.is_file():
        return digest_file(file)
    return "other" if os.path.lexists(file) else None
