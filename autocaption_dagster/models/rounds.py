"""Further rounds: with `training.start_from`, an adapter is reflected on and trained further."""

import json
from dataclasses import dataclass
from pathlib import Path

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.adapters import AdapterRecord, Adapters


@dataclass(frozen=True)
class EarlierRound:
    folder: Path
    record: AdapterRecord

    @property
    def number(self) -> int:
        return int(self.record.row.get("round", 1))


def earlier_rounds(adapters: Adapters, path: str | None) -> list[EarlierRound]:
    """The adapter at `path` and those that it went on from, the latest first."""
    rounds = []
    while path:
        try:
            rounds.append(EarlierRound(*adapters.fetch(path)))
        except Damaged:
            raise UserError(f"training.start_from: {path} is missing or damaged") from None
        path = rounds[-1].record.row.get("start_from")
    return rounds


def last_round(
    adapters: Adapters, settings: TrainingSettings, captioner: PinnedModel
) -> EarlierRound | None:
    """The one to go on from. It must fit today's captioner, and today's shape of LoRA."""
    if not (rounds := earlier_rounds(adapters, settings.start_from)):
        return None
    last = rounds[0]
    lora = json.loads((last.folder / "adapter_config.json").read_bytes())
    for name, then, now in (
        ("model", last.record.row["base_model"], captioner.source),
        ("revision", last.record.row["base_revision"], captioner.revision),
        ("lora_rank", lora["r"], settings.lora_rank),
        ("lora_alpha", lora["lora_alpha"], settings.lora_alpha),
    ):
        if then != now:
            raise UserError(f"training.start_from was trained with the {name} {then}, not {now}")
    return last
