"""A manifest says what one partition holds, and what made it."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.store.tables.videos import VIDEO_INDEX


class Partition(NamedTuple):
    table: str
    batch: str | None = None
    threshold: float | None = None

    @classmethod
    def parse(cls, table: str, batch: str | None, threshold: str | None) -> Partition:
        if batch is not None and not re.fullmatch(r"batch-\d+", batch):
            raise UserError(f"{batch!r} is not a batch; video_index names them, from batch-0001")
        if threshold is not None and not re.fullmatch(r"0?\.\d*[1-9]\d*|1(\.0*)?", threshold):
            raise UserError(f"{threshold!r} is not a threshold: a number above 0 and at most 1")
        return cls(table, batch, None if threshold is None else float(threshold))

    @classmethod
    def at(cls, table: str, key: str) -> Partition | None:
        """The partition with this `key`, if any can have it."""
        found = re.fullmatch(r"all|(batch-\d+)?_?(\d[\d.]*(?:e-\d+)?)?", key)
        with suppress(ValueError):
            partition = found and cls(table, found[1], float(found[2]) if found[2] else None)
            return partition if partition and partition.key == key else None
        return None

    @property
    def key(self) -> str:
        return "_".join(str(part) for part in self[1:] if part is not None) or "all"

    def __str__(self) -> str:
        parts = ", ".join(str(part) for part in self[1:] if part is not None)
        return f"{self.table} [{parts}]" if parts else self.table


INDEX = Partition(VIDEO_INDEX.name)
FILTERED = "filtered: "  # Begins the reason under which `drops` counts a video that a filter stops.


class Recipe(BaseModel):
    """Everything but its input that decides a stage's result."""

    code_version: int
    models: dict[str, str] = {}
    prompts: dict[str, str] = {}
    settings: dict[str, Any] = {}
    reads_rows: bool = True  # False if the video itself is all that the stage reads.

    @cached_property
    def id(self) -> str:
        return digest(self.model_dump())

    def changes_since(self, old: Recipe) -> list[str]:
        def differing(was: dict[str, Any], now: dict[str, Any]) -> list[tuple[str, Any, Any]]:
            return [(k, was.get(k), now.get(k)) for k in was | now if was.get(k) != now.get(k)]

        return [
            *(f"model {k}: {a} -> {b}" for k, a, b in differing(old.models, self.models)),
            *(f"setting {k}: {a} -> {b}" for k, a, b in differing(old.settings, self.settings)),
            *(f"prompt {k} changed" for k, _, _ in differing(old.prompts, self.prompts)),
            *(["the stage's code changed"] if old.code_version != self.code_version else []),
        ]


@dataclass(frozen=True, slots=True)  # A manifest may hold a great many.
class Entry:
    """One stage's work on one video."""

    fingerprint: str
    content: str  # The hash of its rows.
    batch: str
    split: str
    drops: dict[str, int] = field(default_factory=dict)
    quarantined: bool = False

    @property
    def usable(self) -> bool:
        """Whether later stages work on the video."""
        return not self.quarantined and not any(why.startswith(FILTERED) for why in self.drops)


class Head(BaseModel):
    """A manifest without its videos, which is mostly enough to tell that nothing is pending."""

    partition: Partition
    recipes: dict[str, Recipe]  # Of this stage and of those before it, by table.
    upstream: list[tuple[Partition, str]] = []  # What was read, and its version.
    outside: str = ""  # The hash of its videos' external inputs, if they have any.
    source: str = ""  # Of the index: where its videos were listed.
    missing: list[str] = []  # Batches that should have been read, but were not built yet.
    drops: dict[str, int] = {}  # Those that belong to no one video.
    content: str  # The hash of all its rows.
    rows: int
    run_id: str
    committed: datetime = Field(default_factory=lambda: datetime.now(UTC))
    version: str = ""
    erased: bool = False  # `forget` has taken videos out, so it no longer holds all of its version.

    @property
    def models(self) -> dict[str, str]:
        return {role: m for recipe in self.recipes.values() for role, m in recipe.models.items()}


class Manifest(Head):
    videos: dict[str, Entry] = {}

    def model_post_init(self, _: object) -> None:
        """The same work gives the same version, whoever did it and whenever."""
        if not self.version:
            occasion = {"upstream", "outside", "source", "run_id", "committed", "erased"}
            self.version = digest(self.model_dump(exclude=occasion))

    @property
    def all_drops(self) -> Counter[str]:
        drops = Counter(self.drops)
        for entry in self.videos.values():
            drops.update(entry.drops)
        return drops
