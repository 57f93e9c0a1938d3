"""Where a model's requests go, with which key, and whether they may be sent at all."""

import os

from autocaption_dagster.errors import UserError
from autocaption_dagster.settings.models import ModelSettings

_URLS = {
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
}
_KEYS = {"openai": "OPENAI_API_KEY", "azure": "AZURE_OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}
_NO_KEY = "no-key"


def url_of(model: ModelSettings) -> str:
    return model.url or _URLS[model.backend]


def key_of(model: ModelSettings) -> str:
    variable = model.key_variable or _KEYS.get(model.backend)
    if variable is None:
        return _NO_KEY
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise UserError(f"{model.name} needs a key in the environment variable {variable}")
    return key


def check_spending(model: ModelSettings, budget: float | None) -> None:
    if not model.paid:
        return
    if model.input_price is None or model.output_price is None:
        raise UserError(
            f"{model.name} is a paid endpoint: set its input_price and output_price (0 if free)"
        )
    if budget is None and model.cost(1, 1):
        raise UserError(
            f"{model.name} is a paid endpoint: set `budget`, the most that may be spent"
        )
