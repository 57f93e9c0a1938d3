"""The settings of reflection. The defaults are the paper's values."""

from typing import Literal

from pydantic import Field, field_validator

from autocaption_dagster.settings.domain import DIMENSIONS
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.section import Count, Section

Variant = Literal["one-pass", "principles", "reflection"]


class CaptionSampling(Sampling):
    temperature: float = Field(default=0.1, ge=0, le=2)
    """0 always takes the likeliest token."""
    max_tokens: int = Field(default=1024, ge=1, le=4096)
    """A caption that reaches this length is cut, and never enters a pair."""

    @property
    def words(self) -> int:
        """A caption this long ends well before the limit."""
        return self.max_tokens // 2


class GroundedSettings(Section):
    stop_score: float = Field(default=90, gt=0, le=100)
    """A trajectory ends at this score."""
    short_words: Count = 30
    """A `short` caption loses score in proportion to its words past this."""


class SelfSettings(Section):
    stop_score: float = Field(default=90, gt=0, le=100)
    """A trajectory ends at this score."""


class ReflectionSettings(Section):
    dimensions: list[str] = Field(default=list(DIMENSIONS), min_length=1)
    """Each `train` video gets one trajectory for each of these. Unset, your own are added."""
    revisions: int = Field(default=4, ge=0, le=50)
    """T: the most rounds after the first caption."""
    brief: bool = False
    """For small models: the first prompts ask for a sentence or three."""
    write_up: bool = False
    """For small models, which ignore hints: the last revision mends the first caption."""
    least_gap: float = Field(default=0, ge=0, le=100)
    """A pair is dropped if its scores are closer than this."""
    grounded: GroundedSettings = GroundedSettings()
    self: SelfSettings = SelfSettings()
    sampling: CaptionSampling = CaptionSampling()

    @field_validator("dimensions")
    @classmethod
    def _each_once(cls, dimensions: list[str]) -> list[str]:
        return list(dict.fromkeys(dimensions))
