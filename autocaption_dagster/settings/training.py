"""The settings of training. The defaults are the paper's values."""

from pathlib import PurePath
from typing import Literal

from pydantic import Field, field_validator

from autocaption_dagster.settings.section import Count, Name, Section

Order = Literal["descending", "ascending", "random"]


class TrainingSettings(Section):
    objective: Literal["dpo", "sft"] = "dpo"
    """`sft` learns the chosen captions alone, as in the paper's ablation."""
    start_from: Name | None = None
    """A further round: this `path` of `dpo_checkpoint` is reflected on, and trained further."""
    order: Order = "descending"
    """The order of the pairs, by gap. `descending` is the paper's curriculum."""
    epochs: Count = 3
    """Passes over the pairs, each in the same order."""
    batch_size: Count = 16
    """Pairs in one optimiser step."""
    learning_rate: float = Field(default=5e-5, gt=0, le=1)
    """The peak rate. It decays along a cosine."""
    warmup_share: float = Field(default=0.1, ge=0, lt=1)
    """The share of the steps, rounded down, over which the rate rises."""
    beta: float = Field(default=0.1, gt=0)
    """DPO's beta: how closely the adapter is held to the base model."""
    likelihood_weight: float = Field(default=0, ge=0)
    """Adds to DPO's loss this much of that per token of `chosen`, and of each `sound` caption."""
    lora_rank: Count = 16
    """LoRA's rank. Only the language model is adapted."""
    lora_alpha: Count = 32
    """LoRA's scale, relative to its rank."""
    lora_dropout: float = Field(default=0.1, ge=0, lt=1)
    """Dropout on LoRA's inputs."""
    gradient_checkpointing: bool = True
    """Recompute activations: slower, in less memory."""
    processes: Count = 1
    """Cards that share each batch, counted from `device`. The result is that of one."""
    report_to: list[Name] = Field(default=[])
    """The Trainer's reporters to send the curves to, such as tensorboard, wandb or mlflow."""

    @field_validator("start_from")
    @classmethod
    def _within_the_store(cls, path: str | None) -> str | None:
        """Where the store lies is no part of a recipe."""
        return path and f"adapters/{PurePath(path).name}"
