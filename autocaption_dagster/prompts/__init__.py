"""The prompts: TOML files of Jinja templates, under the home's own `prompts/` if it has any."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError

from autocaption_dagster.errors import UserError
from autocaption_dagster.settings.layers import flatten, merge, read_layer

BUNDLED = Path(__file__).parent


class Prompts:
    def __init__(self, overrides: Path, unread: Mapping[str, str] = {}) -> None:
        """`unread` has the prompts that the settings never read, and why."""
        self._files = {file.stem: read_layer(file) for file in BUNDLED.glob("*.toml")}
        for file in sorted(overrides.glob("[!.]*.toml")):
            if file.stem not in self._files:
                raise UserError(
                    f"{file} overrides nothing; the prompts are {', '.join(sorted(self._files))}"
                )
            custom, bundled = read_layer(file), flatten(self._files[file.stem])
            for key, value in flatten(custom).items():
                if key not in bundled:
                    raise UserError(f"{file}: unknown prompt {key}; it has {', '.join(bundled)}")
                if not _like(value, bundled[key]):
                    raise UserError(
                        f"{file}: {key} must have the form that it has in {BUNDLED / file.name}"
                    )
                for prompt, why in unread.items():
                    if f"{file.stem}.{key}.".startswith(f"{prompt}."):
                        raise UserError(f"{file}: these settings never read {key}, since {why}")
            self._files[file.stem] = merge(self._files[file.stem], custom)

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self._files[name]

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def render(self, name: str, key: str, /, **values: object) -> str:
        return fill(self[name][key], **values)


def fill(template: str, /, **values: object) -> str:
    try:
        return _compiled(template).render(values).strip()
    except TemplateError as error:
        raise UserError(
            f"the prompt that starts {template.strip()[:40]!r} is faulty: {error}"
        ) from None


def _like(value: object, bundled: object) -> bool:
    if not isinstance(bundled, list):
        return isinstance(value, str) and bool(value.strip())
    questions = value if isinstance(value, list) and value else [None]
    return all(map(_is_question, questions))


def _is_question(value: object) -> bool:
    if not isinstance(value, dict) or value.keys() - {"opening"} != {"ask"}:
        return False
    return all(isinstance(part, str) for part in value.values())


@cache
def _compiled(template: str) -> Template:
    environment = Environment(undefined=StrictUndefined)
    # Text under judgement goes in as a JSON value, which it cannot close to start giving orders.
    environment.filters["data"] = lambda value: json.dumps(value, ensure_ascii=False)
    compiled = environment.from_string(template)
    compiled.globals = dict(compiled.globals)  # Each rendering copies them, and a ChainMap slowly.
    return compiled
