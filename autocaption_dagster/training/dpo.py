"""TRL's DPO trainer, made to see the video and to keep the curriculum's order."""

import math
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from torch import Tensor, nn
from transformers import PrinterCallback
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.progress import progress
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.tables import Row
from autocaption_dagster.training.packed import Pair, log_probabilities

_LANGUAGE_MODEL_LAYERS = r".*(text|language)_model\..*\.(q|k|v|o|gate|up|down)_proj"
_STEPS_BETWEEN_SAVES = 50
_PAIRS_TO_MEASURE = 256


def train(
    network: Network, pairs: Sequence[Pair], settings: TrainingSettings, seed: int, folder: Path
) -> Row:
    """Trains on `pairs` in their order, resuming from `folder`, and writes `folder`/adapter."""
    if not (network.packs and network.watches):
        raise UserError(
            f"{network.spec.source} cannot be trained: DPO takes SmolVLM2, Qwen2.5-VL or Qwen3-VL"
        )
    reference = _without_gradients(network.model, network, pairs, "Reference pass")
    with progress("Training", settings.epochs * len(pairs)) as advance:
        trainer = CurriculumTrainer(network, pairs, reference, settings, seed, folder, advance)
        with redirect_stdout(sys.stderr):
            trainer.train(resume_from_checkpoint=_last_whole_save(folder))

    tuned: Any = trainer.model
    stride = math.ceil(len(pairs) / _PAIRS_TO_MEASURE)
    trained = _without_gradients(tuned.eval(), network, pairs[::stride], "Measuring")
    margins = reward_margins(trained, reference[::stride], settings.beta)
    if not margins.isfinite().all():
        raise UserError("training diverged, so no adapter was kept; lower training.learning_rate")
    tuned.peft_config["default"].revision = network.spec.hub_revision
    tuned.save_pretrained(folder / "adapter", save_embedding_layers=False)
    return {
        "pairs": len(pairs),
        "steps": trainer.state.global_step,
        "margin": margins.mean().item(),
        "accuracy": (margins > 0).float().mean().item(),
    }


def reward_margins(policy: Tensor, reference: Tensor, beta: float) -> Tensor:
    """How much more the policy favours chosen over rejected than the base model does."""
    chosen, rejected = (beta * (policy - reference)).unbind(1)
    return chosen - rejected


class CurriculumTrainer(DPOTrainer):
    """The stock trainer drops a `videos` column, so the dataset holds only each pair's position."""

    def __init__(
        self,
        network: Network,
        pairs: Sequence[Pair],
        reference: Tensor,
        settings: TrainingSettings,
        seed: int,
        folder: Path,
        on_pair: Callable[[], None],
    ) -> None:
        self._splitter, self._pairs, self._reference = Splitter(network), pairs, reference
        self._on_pair = on_pair
        super().__init__(
            model=network.model,
            args=_arguments(settings, len(pairs), seed, network.device, folder),
            train_dataset=Dataset.from_dict({"position": range(len(pairs))}),
            processing_class=network.tokenizer,
            data_collator=lambda batch: batch[0],
            peft_config=LoraConfig(
                r=settings.lora_rank,
                lora_alpha=settings.lora_alpha,
                lora_dropout=settings.lora_dropout,
                target_modules=_LANGUAGE_MODEL_LAYERS,
            ),
        )
        self.model_accepts_loss_kwargs = False  # Makes a step's loss the mean over its pairs.
        self.remove_callback(PrinterCallback)

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        position = inputs["position"]
        policy = log_probabilities(model, self._splitter, [self._pairs[position]])
        margin = reward_margins(policy, self._reference[position].to(policy.device), self.beta)
        self._on_pair()
        return -nn.functional.logsigmoid(margin).mean()


@dataclass
class _OnOneDevice(DPOConfig):
    """Left to itself, the trainer takes the first card, and spreads over all that it sees."""

    only_device: str = "cpu"

    @property
    def device(self) -> torch.device:
        _ = self._setup_devices
        return torch.device(self.only_device)

    @property
    def n_gpu(self) -> int:
        return int(self.only_device != "cpu")


def _last_whole_save(folder: Path) -> str | None:
    """The trainer writes its state last, so a save that was killed has none."""
    saves = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json")]
    return str(max(saves, key=lambda save: int(save.name.partition("-")[2]))) if saves else None


def _arguments(
    settings: TrainingSettings, pairs: int, seed: int, device: torch.device, folder: Path
) -> DPOConfig:
    os.environ["ACCELERATE_TORCH_DEVICE"] = str(device)  # Or accelerate moves the model to card 0.
    steps = settings.epochs * math.ceil(pairs / settings.batch_size)
    return _OnOneDevice(
        only_device=str(device),
        output_dir=str(folder),
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=settings.batch_size,
        train_sampling_strategy="sequential",
        learning_rate=settings.learning_rate,
        lr_scheduler_type="cosine",
        # Warm-up starts from a rate of 0, so rounding up would leave a one-step run untrained.
        warmup_steps=int(settings.warmup_share * steps),
        beta=settings.beta,
        max_length=None,
        disable_dropout=False,
        activation_checkpointing=settings.gradient_checkpointing,
        bf16=False,  # The base weights have their own dtype, and peft keeps LoRA's in float32.
        use_cpu=device.type == "cpu",
        seed=seed,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        save_steps=_STEPS_BETWEEN_SAVES,
        save_total_limit=2,
        disable_tqdm=True,
        report_to="none",
    )


@torch.no_grad()
def _without_gradients(
    model: nn.Module, network: Network, pairs: Sequence[Pair], label: str
) -> Tensor:
    """Order does not matter here, so all the pairs of a video share one pass."""
    by_video = defaultdict(list)
    for position, pair in enumerate(pairs):
        by_video[pair.video.id].append(position)
    result, splitter = torch.empty(len(pairs), 2), Splitter(network)
    with progress(label, len(by_video)) as advance:
        for positions in by_video.values():
            own = [pairs[position] for position in positions]
            result[positions] = log_probabilities(model, splitter, own).cpu()
            advance()
    return result
