"""The captioner as it is put to use: the base model, or a threshold's adapter."""

from dataclasses import dataclass

from autocaption_dagster.models.interface import Model
from autocaption_dagster.pipeline.checkpoint import as_served, stored_adapter, tuned_captioner
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.store.tables.training import DPO_CHECKPOINT, SFT_CHECKPOINT


@dataclass(frozen=True)
class Captioner:
    model: Model
    label: str  # Its weights and any adapter, as `model_calls` has them.
    settings: ModelSettings

    @property
    def videos_at_once(self) -> int:
        """A video may have only one request, and the next ones are decoded while it is served."""
        return 1 if self.settings.in_process else 2 * self.settings.concurrency


def checkpoint_at(threshold: float | None, *, sft: bool) -> Partition | None:
    table = SFT_CHECKPOINT if sft else DPO_CHECKPOINT
    return None if threshold is None else Partition(table.name, threshold=threshold)


def captioner_of(
    checkpoint: Partition | None, store: Store, roles: Roles, settings: Settings
) -> Captioner:
    """With no checkpoint, it is the base model. No weights are loaded until it is asked."""
    [today] = settings.cast("captioner")
    if checkpoint is None:
        return Captioner(roles.captioner, roles.pinned("captioner")[0].label, today)
    assert checkpoint.threshold is not None
    table = TABLES[checkpoint.table]
    folder, base = stored_adapter(checkpoint.threshold, store, table)
    model = tuned_captioner(checkpoint.threshold, store, roles, settings, table)
    label = f"{roles.pins.find(base, pin=True).label}+{folder.name}"
    return Captioner(model, label, as_served(base, settings))
