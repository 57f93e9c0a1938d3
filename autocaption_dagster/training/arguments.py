"""Our settings as the trainer's, with each of its defaults that would do harm turned off."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers.integrations.integration_utils import get_reporting_integration_callbacks
from trl.trainer.dpo_config import DPOConfig

from autocaption_dagster.errors import UserError
from autocaption_dagster.settings.training import TrainingSettings

_STEPS_BETWEEN_SAVES = 50


@dataclass
class _OnOneDevice(DPOConfig):
    """Left to itself, a process takes the first card, and spreads over all that it sees."""

    only_device: str = "cpu"

    @property
    def device(self) -> torch.device:
        _ = self._setup_devices
        return torch.device(self.only_device)

    @property
    def n_gpu(self) -> int:
        return int(self.only_device != "cpu")


def arguments(
    settings: TrainingSettings, pairs: int, seed: int, device: torch.device, folder: Path
) -> DPOConfig:
    _check_reporters(settings.report_to)
    os.environ["ACCELERATE_TORCH_DEVICE"] = str(device)  # Or accelerate moves the model to card 0.
    steps = settings.epochs * math.ceil(pairs / settings.batch_size)
    made = _OnOneDevice(
        only_device=str(device),
        output_dir=str(folder),
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=1,
        train_sampling_strategy="sequential",
        learning_rate=settings.learning_rate,
        lr_scheduler_type="cosine",
        # Warm-up starts from a rate of 0, so rounding up would leave a one-step run untrained.
        warmup_steps=int(settings.warmup_share * steps),
        beta=settings.beta,
        max_length=None,
        disable_dropout=False,
        activation_checkpointing=settings.gradient_checkpointing,
        bf16=False,  # The model's own dtype decides that.
        use_cpu=device.type == "cpu",
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        seed=seed,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        save_steps=_STEPS_BETWEEN_SAVES,
        save_total_limit=2,
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to=list(settings.report_to),
    )
    made.gradient_accumulation_steps = math.ceil(settings.batch_size / made.world_size)
    return made


def _check_reporters(names: list[str]) -> None:
    """The trainer would find out only after the reference pass."""
    try:
        for reporter in get_reporting_integration_callbacks(names):
            reporter()
    except (ImportError, RuntimeError, ValueError) as error:
        raise UserError(f"training.report_to: {' '.join(str(error).split())}") from None
