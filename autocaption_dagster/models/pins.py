"""Which weights a model name stands for, fixed at first use so that an update cannot slip in."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest, digest_file, file_stamp
from autocaption_dagster.home import Home
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.storage.folder import Folder
from autocaption_dagster.storage.local import LocalFolder

_FILE = "pins.json"
_REPLY_SETTINGS = {"dtype", "reasoning_effort", "vllm_arguments"}


@dataclass(frozen=True)
class PinnedModel:
    settings: ModelSettings
    folder: Path | None  # None for a model on the hub.
    revision: str | None  # A commit or a folder's hash; None before first use.
    pin_key: str = ""  # What its name stands for, whether or not that is pinned yet.

    @property
    def source(self) -> str:
        return str(self.folder or self.settings.name)

    @property
    def hub_revision(self) -> str | None:
        return None if self.folder else self.revision

    @cached_property
    def label(self) -> str:
        """Names the weights and never their place, so a moved folder is the same model."""
        name = self.folder.name if self.folder else self.settings.name
        return f"{name}@{re.sub('(?<=^[0-9a-f]{12})[0-9a-f]+$', '', self.revision or 'unpinned')}"

    @property
    def view(self) -> dict[str, object]:
        """The settings that decide how a video model sees."""
        return (
            self.settings.model_dump(include={"frames", "pixels"})
            | self.settings.model_dump(include={"reader"}, exclude_defaults=True)
            | {"frames_as": "video" if self.settings.as_video else "images"}
        )

    @property
    def reply_settings(self) -> dict[str, object]:
        """The settings that shape any of its replies, where they are set."""
        return self.settings.model_dump(include=_REPLY_SETTINGS, exclude_defaults=True)

    @cached_property
    def identity(self) -> str:
        return digest(self.label, self.view, self.reply_settings)


class Pins:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.keep_in(LocalFolder(home.path))

    def keep_in(self, folder: Folder) -> None:
        """Machines that share a store must share its pins, or each would find the others stale."""
        self._folder = folder
        self.__dict__.pop("_pins", None)

    @cached_property
    def _pins(self) -> dict[str, str]:
        return self._parse(self._folder.read(_FILE))

    def _parse(self, data: bytes | None) -> dict[str, str]:
        """Pinning afresh could let a changed model in, so only the user may choose it."""
        try:
            return {} if data is None else TypeAdapter(dict[str, str]).validate_json(data)
        except ValidationError:
            remedy = (
                "restore it, or delete it to pin the models afresh: "
                "the work of one that has since changed is then done again"
            )
            raise Damaged(self._folder.address(_FILE), remedy=remedy) from None

    def find(self, settings: ModelSettings, *, pin: bool) -> PinnedModel:
        """Without `pin` this touches neither the network nor the weights."""
        if not settings.has_weights:
            return PinnedModel(
                settings, None, settings.revision, f"{settings.name}@{settings.revision}"
            )
        folder = self._home.locate(settings.name)
        local = (folder / "config.json").is_file()
        stamps = [file_stamp(file) for file in _model_files(folder)] if local else None
        key = f"{folder}@{digest(stamps)}" if local else f"{settings.name}@{settings.revision}"
        if pin and key not in self._pins:
            self._pin(key, _hash_of(folder) if local else _commit_of(settings))
        return PinnedModel(settings, folder if local else None, self._pins.get(key), key)

    def check_served(self, spec: PinnedModel, reported: str) -> None:
        """A server's weights cannot be hashed, but it does say which model answered."""
        key = f"served as {spec.label}"
        if key not in self._pins:
            self._pin(key, reported)
        if self._pins[key] != reported:
            raise UserError(
                f"the server for {spec.source} now answers as {reported}, not {self._pins[key]}; "
                "bring that model back, or give this one a new `revision` and redo its work"
            )

    def _pin(self, key: str, value: str) -> None:
        while True:
            old = self._folder.read(_FILE)
            self._pins = {key: value} | self._parse(old)
            if self._folder.swap(_FILE, old, json.dumps(self._pins, indent=2).encode()):
                return


def _model_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("[!.]*") if file.is_file())


def _hash_of(folder: Path) -> str:
    return digest([(file.name, digest_file(file)) for file in _model_files(folder)])


def _commit_of(settings: ModelSettings) -> str:
    from huggingface_hub import hf_hub_download

    try:
        config = hf_hub_download(settings.name, "config.json", revision=settings.revision)
    except (OSError, ValueError) as error:
        cause = next(line for line in f"{error}\n{error!r}".splitlines() if line)
        raise UserError(
            f"the model {settings.name!r} is not a key of `models` or a model folder, "
            f"and Hugging Face did not serve it: {cause}"
        ) from None
    return Path(config).parent.name  # The hub's cache names a snapshot after its commit.
