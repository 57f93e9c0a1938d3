"""The configurable resources. What is set on one lies over the home's autocaption.toml."""

from typing import Any

import dagster as dg

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import Generator
from autocaption_dagster.settings.models import ModelSettings

Section = dict[str, Any]  # Keys as in the file, which checks them.


class Overrides(dg.ConfigurableResource):  # type: ignore[type-arg]
    def layer(self) -> dict[str, Any]:
        """The fields that are settings and are set. A subclass may have others of its own."""
        ours = next(kind for kind in type(self).__mro__ if Overrides in kind.__bases__)
        values = {name: getattr(self, name) for name in ours.model_fields}  # type: ignore[attr-defined]
        return {name: value for name, value in values.items() if value is not None}


class VideoSource(Overrides):
    """Where videos come from, and their batches and split."""

    videos: str | None = None
    batch_size: int | None = None
    test_share: float | None = None
    near_copies: bool | None = None
    limits: Section | None = None
    filters: Section | None = None
    watch: Section | None = None


class TableStore(Overrides):
    """Where tables and adapters are kept, and the way to S3."""

    store: str | None = None
    s3: Section | None = None


class Inference(Overrides):
    """The model in each role, and where they run."""

    device: str | None = None
    videos_in_flight: int | None = None
    budget: float | None = None
    feature_cache_gb: float | None = None
    models: Section | None = None
    roles: Section | None = None

    def start_model(self, model: ModelSettings) -> Generator:
        """Override this to run the models whose backend is `custom`. Each starts once in a run."""
        raise UserError(
            f"{model.name} has the custom backend, so it runs only in a code location that passes "
            "its own Inference to build_definitions"
        )


class Method(Overrides):
    """What is built, and how."""

    seed: int | None = None
    thresholds: list[float] | None = None
    measure: bool | None = None
    build: Section | None = None
    dimensions: Section | None = None
    categories: Section | None = None
    search: Section | None = None
    benchmark: Section | None = None
    reflection: Section | None = None
    training: Section | None = None
    evaluation: Section | None = None
    audit: Section | None = None
    dataset: Section | None = None
