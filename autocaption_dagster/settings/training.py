"""The settings of training. The defaults are the paper's values."""

from pydantic import Field

from autocaption_dagster.settings.section import Count, Section


class TrainingSettings(Section):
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
    lora_rank: Count = 16
    """LoRA's rank. Only the language model is adapted."""
    lora_alpha: Count = 32
    """LoRA's scale, relative to its rank."""
    lora_dropout: float = Field(default=0.1, ge=0, lt=1)
    """Dropout on LoRA's inputs."""
    gradient_checkpointing: bool = True
    """Recompute activations: slower, in less memory."""
