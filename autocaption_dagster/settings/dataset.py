"""The settings of `dataset_captions`."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from autocaption_dagster.settings.section import Name, Section, Weight


class DatasetSettings(Section):
    dimensions: list[Name] = Field(default=["detailed"], min_length=1)
    """Each usable video gets one caption for each of these."""
    checkpoint: Weight | None = None
    """The threshold whose adapter writes them. Unset, the base captioner does."""
    sft: bool = False
    """The adapter is `sft_checkpoint`'s, and not `dpo_checkpoint`'s."""

    @field_validator("dimensions")
    @classmethod
    def _each_once(cls, dimensions: list[str]) -> list[str]:
        return list(dict.fromkeys(dimensions))

    @model_validator(mode="after")
    def _sft_has_a_threshold(self) -> Self:
        if self.sft and self.checkpoint is None:
            raise ValueError("sft needs dataset.checkpoint, the threshold of the adapter")
        return self
