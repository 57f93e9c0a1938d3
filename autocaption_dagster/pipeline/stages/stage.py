"""What a stage is."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.captioner import Captioner
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.manifest import Manifest, Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Output, Row, Table
from autocaption_dagster.video.video import Video

VERIFYING = ("extractor", "questioner", "verifiers")


@dataclass(frozen=True)
class Task:
    video: Video
    split: str
    rows: list[Row]  # The video's rows in the table that the stage reads.
    threshold: float | None
    home: Home
    settings: Settings
    roles: Roles
    external: Any = None  # The video's part of the stage's `external` inputs.
    captioner: Captioner | None = None  # For a stage that `captions`.


@dataclass(frozen=True)
class Needs:
    """What goes into a stage's recipe."""

    roles: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()  # Besides those of the language models in its roles.
    settings: tuple[str, ...] = ()  # Keys, or sections of keys.
    rows: bool = True


@dataclass(frozen=True)
class Read:
    """A table that a stage over all batches reads besides its main one."""

    table: Table
    optional: bool = False  # It is read as far as it is built, and never waited for.
    other_thresholds: bool = False  # Its partitions at those are read, and not the stage's own.


@dataclass(frozen=True)
class Stage:
    """A stage has `work`, for one video of a batch, or `gather`, for a whole partition."""

    table: Table
    reads: Table | None
    code_version: int  # Raise it when the same input and settings give another result.
    job: str  # The Dagster job, whose stages all have one partitioning.
    work: Callable[[Task], Awaitable[Output]] | None = None
    gather: Callable[[Build], Manifest] | None = None
    # A part of `work` that needs no model and is cached, so that it can go ahead on other cores.
    prepare: Callable[[Video, Roles, Settings], Awaitable[None]] | None = None
    needs: Callable[[Settings], Needs] = lambda _: Needs()
    train_only: bool = False
    also_reads: tuple[Read, ...] = ()
    # Its inputs from beyond the tables, as JSON values: for `work` by video, else by any name.
    external: Callable[[Home, Settings, Store], Mapping[str, Any]] | None = None
    enabled: Callable[[Settings], bool] = lambda _: True  # Whether a plain `run` builds it.
    captions: bool = False  # Its work is a few requests a video, to the captioner alone.
    # The checkpoint whose adapter writes those. It is read as it is, and never waited for.
    checkpoint: Callable[[Settings], Partition | None] = lambda _: None

    @property
    def inputs(self) -> list[Read]:
        return [Read(self.reads), *self.also_reads] if self.reads else []

    @property
    def trains(self) -> bool:
        return self.table.adapters


ranking_stage = partial(
    Stage, code_version=1, job="rank_threshold", enabled=lambda settings: settings.build.ranking
)
