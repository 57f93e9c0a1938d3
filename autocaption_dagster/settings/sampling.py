"""How a model draws its tokens."""

from pydantic import Field

from autocaption_dagster.settings.section import Count, Section, Weight


class Sampling(Section):
    temperature: float = Field(default=1.0, ge=0, le=2)
    """0 always takes the likeliest token."""
    top_p: Weight = 0.8
    """Draw from the likeliest tokens that make up this share."""
    top_k: Count = 20
    """Draw from at most this many tokens."""
    repetition_penalty: float = Field(default=1.05, ge=1, le=2)
    """Discourages tokens that the reply already has."""
    max_tokens: int = Field(default=256, ge=1, le=4096)
    """A reply that reaches this length is cut."""
