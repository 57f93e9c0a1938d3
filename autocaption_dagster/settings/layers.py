"""Settings in layers: the profile, then the home's file, then one run's values."""

import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autocaption_dagster.errors import UserError
from autocaption_dagster.settings import Settings

Layer = Mapping[str, Any]
PROFILES = Path(__file__).parents[1] / "profiles"


def resolve(*layers: Layer) -> Settings:
    """Lays `layers`, in order, over the profile that they name."""
    chosen = merge(*layers)
    # `init` leaves a heading for each of its profile's models, which another profile lacks.
    if isinstance(chosen.get("models"), Mapping):
        chosen["models"] = {name: model for name, model in chosen["models"].items() if model != {}}
    profile = _profile(chosen.get("profile", "cpu"))
    try:
        return Settings.model_validate(merge(profile, chosen))
    except ValidationError as error:
        known = flatten(Settings.model_validate(profile).model_dump())
        raise UserError("; ".join(_explain(fault, known) for fault in error.errors())) from None


def read_layer(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Reads `key=value`s. A value is TOML, except that a string needs no quotes."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set takes key=value, not {assignment!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        layers.append(value)
    return merge(*layers)


def merge(*layers: Layer) -> dict[str, Any]:
    def overlay(under: dict[str, Any], over: Layer) -> dict[str, Any]:
        return under | {
            key: merge(under[key], value)
            if isinstance(value, Mapping) and isinstance(under.get(key), Mapping)
            else value
            for key, value in over.items()
        }

    return reduce(overlay, layers, {})


def flatten(layer: Layer, prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that `--set` takes."""
    flat: dict[str, Any] = {}
    for key, value in layer.items():
        name = prefix + key
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def _profile(name: object) -> dict[str, Any]:
    names = sorted(file.stem for file in PROFILES.glob("*.toml"))
    if name not in names:
        raise UserError(f"there is no profile {name!r}; choose from {', '.join(names)}")
    return read_layer(PROFILES / f"{name}.toml")


def _explain(fault: Mapping[str, Any], known: Iterable[str]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"setting {key} is missing"
    if fault["type"] != "extra_forbidden":
        rule = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
        # A key pasted in the wrong place must not be printed back.
        hidden = isinstance(fault["input"], Mapping) or key.endswith(("url", ".key_variable"))
        named = key if hidden else f"{key} = {fault['input']!r}"
        return f"setting {named}: {rule}" if key else rule
    key = next(iter(flatten({key: fault["input"]})), key)
    guesses = get_close_matches(key, known, n=1)
    return f"unknown setting {key}" + (f" (did you mean {guesses[0]}?)" if guesses else "")
