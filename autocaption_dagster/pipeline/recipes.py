"""Each stage's recipe, as today's settings, models and prompts have it."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.layers import flatten
from autocaption_dagster.store.manifest import Partition, Recipe
from autocaption_dagster.store.store import Store

ADAPTER = "adapter"  # Among the models of a stage that reads a checkpoint.


class Recipes:
    def __init__(self, home: Home, settings: Settings, store: Store, roles: Roles) -> None:
        self._home, self._settings, self._store, self._roles = home, settings, store, roles
        self._flat_settings = flatten(settings.model_dump())

    def of(self, partition: Partition, *, pin: bool = False) -> Recipe:
        stage, prompts = STAGES[partition.table], self._roles.prompts
        needs = stage.needs(self._settings)
        models, settings = self._roles.describe(needs.roles, pin=pin)
        checkpoint = stage.checkpoint(self._settings)
        if checkpoint and (head := self._store.head(checkpoint)) and head.rows:
            models[ADAPTER] = PurePosixPath(self._store.rows(head)[0]["path"]).name
        speaking = [role for role in needs.roles if role in prompts and self._settings.speaks(role)]
        today = self._flat_settings | {"threshold": partition.threshold}
        sections = tuple(f"{key}." for key in needs.settings)
        settings |= {k: v for k, v in today.items() if f"{k}.".startswith(sections)}
        if stage.gather:
            settings |= self.external(partition.table)
        return Recipe(
            code_version=stage.code_version,
            models=models,
            prompts={name: digest(prompts[name]) for name in (*needs.prompts, *speaking)},
            settings=settings,
            reads_rows=needs.rows,
        )

    def external(self, table: str) -> Mapping[str, Any]:
        """A stage's inputs from beyond the tables, such as reviews and imported files."""
        read = STAGES[table].external
        return read(self._home, self._settings, self._store) if read else {}
