"""Which entrants helped to build the benchmark, themselves or through a model they come from."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter, ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.store.tables import Row

_ANCESTORS = "ancestors.json"


def shared_models(entrant: Row, builders: Mapping[str, str]) -> list[str] | None:
    """The benchmark's roles that were played by this model, or by one that taught it.

    An imported file has only its name to go by, so with no match the answer is unknown.
    """
    shared = roles_played_by(
        [entrant["weights"] or entrant["model"], *entrant["teachers"]], builders
    )
    return shared if shared or entrant["weights"] else None


def roles_played_by(models: Iterable[str], builders: Mapping[str, str]) -> list[str]:
    names = set(map(_name, models))
    return [f"{role}: {label}" for role, label in builders.items() if _name(label) in names]


def teachers_of(models: Mapping[str, str]) -> list[str]:
    """The verifiers behind an adapter's training data, from the models in its lineage."""
    if models.get("scorer") == "self":  # Then no verifier had a say in its pairs.
        return []
    return [model for role, model in models.items() if role.startswith("verifier")]


def write_ancestors(folder: Path, models: Iterable[str]) -> None:
    (folder / _ANCESTORS).write_text(json.dumps(list(dict.fromkeys(models)), indent=2) + "\n")


def ancestors_in(folder: Path | None) -> list[str]:
    """The models that a merged export comes from. Other models have none that we know of."""
    if folder is None or not (file := folder / _ANCESTORS).is_file():
        return []
    try:
        return TypeAdapter(list[str]).validate_json(file.read_bytes())
    except ValidationError:
        raise UserError(f"{file} should be a JSON list of the names of models") from None


def _name(label: str) -> str:
    """A name that is the same for any revision, host or adapter of a model."""
    return PurePosixPath(label.partition("@")[0]).name.lower()
