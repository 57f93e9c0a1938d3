"""The settings of the leaderboard and the audit."""

from pathlib import PurePath
from typing import Literal

from pydantic import Field

from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.section import Count, Name, Section, Share


class RankedSampling(Sampling):
    temperature: float = Field(default=0.0, ge=0, le=2)
    """0 always takes the likeliest token."""
    max_tokens: int = Field(default=512, ge=1, le=4096)
    """A caption that reaches this length is cut, and scored as it stands."""


class EvaluationSettings(Section):
    metric: Literal["grounded", "MCTS-VCB"] = "MCTS-VCB"
    """`grounded` holds a caption against the video too, so a true statement is not an error."""
    prompt: Name | None = None
    """What every ranked model is asked. Unset, it is what `caption` asks."""
    sampling: RankedSampling | None = None
    """Unset, it is `reflection.sampling`, which `caption` uses."""
    imported: list[Name] = Field(default=[])
    """Files of captions to rank, in JSON lines or CSV. Each is ranked under its file's name."""

    @property
    def imported_names(self) -> list[str]:
        return [PurePath(file).stem for file in self.imported]


class AuditSettings(Section):
    videos: Count = 50
    """The most videos on which the audit tries decoys, and ranks the models again."""
    decoy_limit: Share = 0.2
    """A category is unreliable if the verifiers accept a greater share of its decoys."""
