"""A home: the folder that holds one project's settings, store, caches and Dagster instance."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import expanded, replace_text
from autocaption_dagster.settings import Settings, layers
from autocaption_dagster.storage import on_s3

HOME_VARIABLE = "AUTOCAPTION_HOME"
SET_VARIABLE = "AUTOCAPTION_SET"  # Carries `ui --set` to Dagster's processes, as JSON.
WATCH_VARIABLE = "AUTOCAPTION_WATCH"  # 1 turns on the sensor and the schedule.
_ALWAYS = ("frames", "pixels", "cutoff")  # Most of a model's settings suit one backend alone.
_HEADING = """\
# AutoCaption settings. A commented line shows the profile's value: remove the # to change it.
# Relative paths start from this folder.
"""


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def at(cls, path: Path | str | None = None, default: str = "autocaption-home") -> Home:
        folder = expanded(path or os.environ.get(HOME_VARIABLE) or default).resolve()
        if folder.exists() and not folder.is_dir():
            raise UserError(f"the home {folder} is a file, not a folder")
        return cls(folder)

    @property
    def settings_file(self) -> Path:
        return self.path / "autocaption.toml"

    @property
    def dagster(self) -> Path:
        return self.path / "dagster"

    @property
    def indexed_source(self) -> Path:
        """Holds the source that this home last shared with its store."""
        return self.path / ".autocaption-source"

    def strip(self, video_id: str) -> Path:
        return self.path / "cache" / "strips" / f"{video_id}.jpg"

    def locate(self, path: str) -> Path:
        """Where a path in the settings points."""
        # `resolve` would raise at a link that loops.
        return Path(os.path.realpath(self.path / expanded(path)))

    def address(self, place: str) -> str:
        """Likewise for a setting that may be on S3."""
        return place.rstrip("/") if on_s3(place) else str(self.locate(place))

    def settings(self, overrides: layers.Layer | None = None) -> Settings:
        stored = layers.read_layer(self.settings_file) if self.settings_file.exists() else {}
        return layers.resolve(stored, overrides or {})

    def write_settings(self, chosen: layers.Layer) -> None:
        """Lists every setting with its meaning. Only those in `chosen` are left uncommented."""
        if self.settings_file.exists():
            raise UserError(f"{self.settings_file} exists already; edit it, or choose another home")
        lines = _describe(layers.resolve(chosen), set(layers.flatten(chosen)), "")
        replace_text(self.settings_file, "\n".join([_HEADING, *lines]))

    def check_source(self, address: str) -> None:
        """Another source would take every video of the present one out of the tables."""
        source = self.settings().videos
        if source is not None and self.address(source) != address:
            raise UserError(
                f"this home reads {self.address(source)}, not {address}; use another --home, "
                f"or edit `videos` in {self.settings_file}"
            )

    def remember_source(self, address: str) -> None:
        if not self.settings_file.exists():
            self.write_settings({"videos": address})
        elif self.settings().videos is None:
            line = _assignment("videos", address)
            text = self.settings_file.read_text(encoding="utf-8-sig")
            blank = f"\n# {_assignment('videos', None)}\n"
            edited = text.replace(blank, f"\n{line}\n", 1) if blank in text else f"{line}\n{text}"
            replace_text(self.settings_file, edited)


def _assignment(key: str, value: Any) -> str:
    return tomlkit.dumps({key: "" if value is None else value}).strip()


def _describe(section: BaseModel, chosen: set[str], prefix: str) -> list[str]:
    lines, tables, in_models = [], [], prefix.startswith("models.")
    for key, field in type(section).model_fields.items():
        value, name = getattr(section, key), prefix + key
        if isinstance(value, BaseModel):
            tables += [f"[{name}]", *_describe(value, chosen, f"{name}.")]
        elif isinstance(value, dict):
            for entry, inner in value.items():
                heading = f"[{name}.{tomlkit.key(entry).as_string()}]"
                tables += [heading, *_describe(inner, chosen, f"{name}.{entry}.")]
        elif key in _ALWAYS or not in_models or key in section.model_fields_set:
            mark = "" if name in chosen else "# "
            lines += [f"## {field.description}", mark + _assignment(key, value), ""]
    return lines + tables
