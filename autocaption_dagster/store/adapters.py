"""Adapters in the store. Each has a record, which holds the hashes of the files that make it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter
from safetensors import SafetensorError, safe_open

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.hashing import digest_file, file_stamp
from autocaption_dagster.storage.folder import Folder
from autocaption_dagster.store.encoding import from_json, to_json
from autocaption_dagster.store.verified import Verified

_RECORD = "autocaption.json"  # Written last, so an adapter that has it was finished.
_NEEDED = ("adapter_config.json", "adapter_model.safetensors")


class AdapterRecord(BaseModel):
    row: dict[str, Any]  # Its row in the checkpoint's table.
    base: dict[str, Any]  # The settings of the model that it adapts.
    hashes: dict[str, str] = {}


_RECORDS = TypeAdapter(AdapterRecord)


class Adapters:
    """A `path` is an adapter's folder within the store."""

    def __init__(self, folder: Folder, verified: Verified) -> None:
        self._folder, self._verified = folder, verified

    def fetch(self, path: str) -> tuple[Path, AdapterRecord]:
        """Returns the adapter's folder on this machine, and its record."""
        try:
            record = self.check(path, again=False)
        except Damaged:  # Perhaps only this machine's copy is.
            record = self.check(path, again=True)
        for item in self._folder.items(f"{path}/"):
            self._folder.fetch(item.key)
        return self._folder.root / path, record

    def check(self, path: str, *, again: bool) -> AdapterRecord:
        """With `again`, copies on this machine are not trusted."""

        def require(name: str, whole: Callable[[Path], object]) -> Path:
            file = self._folder.fetch(key := f"{path}/{name}", again=again)
            state = file.exists() and (str(file), file_stamp(file))
            if not state or not self._verified.holds(state, lambda: bool(whole(file))):
                remedy = "`autocaption run` trains it again"
                raise Damaged(self._folder.address(key), missing=not state, remedy=remedy)
            return file

        record = _RECORDS.validate_json(require(_RECORD, _record_in).read_bytes())
        for name in _NEEDED:
            require(name, partial(_is_whole, expected=record.hashes.get(name)))
        return record

    def save(self, path: str, finished: Path, record: AdapterRecord) -> None:
        """Copies in a folder that holds an adapter."""
        for file in finished.rglob("*"):
            if file.is_file():
                key = f"{path}/{file.relative_to(finished).as_posix()}"
                self._folder.write(key, file.read_bytes())
        hashes = {name: digest_file(finished / name) for name in _NEEDED}
        text = json.dumps(record.model_dump() | {"hashes": hashes}, indent=2)
        self._folder.write(f"{path}/{_RECORD}", to_json(text))


def _record_in(file: Path) -> AdapterRecord | None:
    return from_json(_RECORDS, file.read_bytes())


def _is_whole(file: Path, expected: str | None) -> bool:
    if expected:
        return digest_file(file) == expected
    try:
        if file.suffix == ".json":
            return bool(json.loads(file.read_bytes()))
        with safe_open(file, "numpy"):
            return True
    except ValueError, SafetensorError:
        return False
