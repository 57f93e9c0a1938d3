"""Every setting, typed once."""

from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from autocaption_dagster.protocols import CATEGORIES
from autocaption_dagster.settings.dataset import DatasetSettings
from autocaption_dagster.settings.domain import (
    DIMENSIONS,
    CategorySettings,
    DimensionSettings,
    Identifier,
    check_names,
)
from autocaption_dagster.settings.evaluation import AuditSettings, EvaluationSettings
from autocaption_dagster.settings.models import (
    JUDGES,
    ONLY_FOR,
    RULES,
    Backend,
    ModelSettings,
    RoleSettings,
)
from autocaption_dagster.settings.operation import (
    BuildSettings,
    FilterSettings,
    LimitSettings,
    S3Settings,
    WatchSettings,
)
from autocaption_dagster.settings.reflection import ReflectionSettings
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.search import BenchmarkSettings, SearchSettings
from autocaption_dagster.settings.section import Count, Name, Price, Section, Share, Weight
from autocaption_dagster.settings.training import TrainingSettings


class Settings(Section):
    profile: Name = "cpu"
    """The bundled settings that these are laid over."""
    videos: Name | None = None
    """The home's one source: a folder, an s3:// prefix or a list file. The first `run` sets it."""
    batch_size: Count = 256
    """Videos in a batch. A video keeps its batch for ever."""
    test_share: Share = 0.2
    """The expected share of videos kept out of training."""
    near_copies: bool = True
    """Videos that look and move alike are one family, and so on one side of the split."""
    store: Name = "store"
    """The folder, or s3:// prefix, that holds the tables and adapters."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    """Where models run: auto, cpu, mps, cuda or cuda:N."""
    videos_in_flight: Count = 32
    """Videos worked on at once, where every model that watches them is on a server."""
    budget: Price | None = None
    """The most that may ever be spent on paid endpoints, by all the homes that share the store."""
    feature_cache_gb: float = Field(default=20, ge=0)
    """Disk for encoded videos, which spare later stages the vision tower."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """All sampling and training derives from this."""
    thresholds: list[Weight] = Field(default=[0.8, 0.9], min_length=1)
    """A benchmark is built at each: its key points are less alike than this."""
    measure: bool = False
    """The pixels settle claims on the camera, the cuts and what moves, where they can."""
    build: BuildSettings = BuildSettings()
    limits: LimitSettings = LimitSettings()
    filters: FilterSettings = FilterSettings()
    watch: WatchSettings = WatchSettings()
    s3: S3Settings = S3Settings()
    models: dict[str, ModelSettings] = Field(default={})
    roles: RoleSettings
    dimensions: dict[Identifier, DimensionSettings] = Field(default={})
    categories: dict[Identifier, CategorySettings] = Field(default={})
    search: SearchSettings = SearchSettings()
    benchmark: BenchmarkSettings = BenchmarkSettings()
    reflection: ReflectionSettings = ReflectionSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    audit: AuditSettings = AuditSettings()
    dataset: DatasetSettings = DatasetSettings()

    @field_validator("thresholds")
    @classmethod
    def _ascending(cls, thresholds: list[float]) -> list[float]:
        return sorted(set(thresholds))

    @field_validator("reflection")
    @classmethod
    def _with_own_dimensions(
        cls, section: ReflectionSettings, info: ValidationInfo
    ) -> ReflectionSettings:
        if "dimensions" in section.model_fields_set:
            return section
        names = dict.fromkeys([*DIMENSIONS, *info.data.get("dimensions", ())])
        return section.model_copy(update={"dimensions": list(names)})

    @model_validator(mode="after")
    def _names_are_defined(self) -> Self:
        chosen = [*self.reflection.dimensions, *self.dataset.dimensions]
        check_names(self.dimensions, self.categories, chosen)
        if self.dataset.checkpoint not in (None, *self.thresholds):
            raise ValueError(f"dataset.checkpoint must be one of the thresholds, {self.thresholds}")
        return self

    @model_validator(mode="after")
    def _roles_can_be_played(self) -> Self:
        for role, field in RoleSettings.model_fields.items():
            if field.default != RULES and RULES in self._references(role):
                raise ValueError(f"roles.{role} needs a model, and rules cannot play it")
            for model in self.cast(role):
                misplaced = role not in ONLY_FOR.get(model.backend, [role])
                if misplaced or (role == "embedder" and not model.in_process):
                    raise ValueError(f"roles.{role} cannot use the {model.backend} backend")
        return self

    @model_validator(mode="after")
    def _ranked_names_differ(self) -> Self:
        names = ["base", "dpo", "sft", *self.roles.ranked, *self.evaluation.imported_names]
        if len(set(names)) < len(names):
            raise ValueError(
                f"the leaderboard would have two models named {max(names, key=names.count)}"
            )
        return self

    def cast(self, role: str) -> list[ModelSettings]:
        """The models in a role. Rules and scorers are not models."""
        if role == "trainee":  # The captioner's weights, wherever it is served.
            served = self.cast("captioner")[0]
            kept = served.model_dump(
                include={"name", "revision", "frames", "pixels", "reader", "dtype"}
            )
            return [ModelSettings(**kept)]
        backend: Backend = "cross-encoder" if role in JUDGES else "transformers"
        return [
            self.models.get(reference) or ModelSettings(name=reference, backend=backend)
            for reference in self._references(role)
            if reference != RULES and role != "scorer"
        ]

    def speaks(self, role: str) -> bool:
        """Whether a language model plays the role, and not rules or an NLI model."""
        return any(model.backend != "cross-encoder" for model in self.cast(role))

    @property
    def category_names(self) -> list[str]:
        return [*CATEGORIES, *self.categories]

    @property
    def ranked_sampling(self) -> Sampling:
        return self.evaluation.sampling or self.reflection.sampling

    @property
    def stop_score(self) -> float:
        return float(getattr(self.reflection, self.roles.scorer).stop_score)

    @property
    def cards(self) -> int:
        """How many GPUs a run counts on, from the first."""
        models = [*self.everyone(), *self.cast("ranked")]
        served = [max(model.gpus) + 1 for model in models if model.backend == "managed"]
        first = int(self.device.partition(":")[2] or 0)
        return max([*served, first + self.training.processes])

    def everyone(self) -> list[ModelSettings]:
        """Those that may be at work together. Ranked models take turns."""
        roles = [role for role in RoleSettings.model_fields if role != "ranked"]
        return [model for role in roles for model in self.cast(role)]

    def _references(self, role: str) -> list[str]:
        chosen = getattr(self.roles, role)
        if chosen is None:  # The leaderboard has no judge of its own.
            chosen = self.roles.judge
        return chosen if isinstance(chosen, list) else [chosen]
