"""Rules and NLI models read English alone, so a text in another language must not reach them."""

from autocaption_dagster.errors import UserError
from autocaption_dagster.rules.asked import is_foreign
from autocaption_dagster.settings import Settings


def require_readable(settings: Settings) -> None:
    for name, category in settings.categories.items():
        _require(f"categories.{name}.description", category.description, ["categoriser"], settings)
    readers = ["refiner", "reflector"]
    if settings.roles.scorer == "grounded":
        readers += ["extractor", "questioner", "judge"]
    for name, dimension in settings.dimensions.items():
        _require(f"dimensions.{name}.prompt", dimension.prompt, readers, settings)


def _require(key: str, text: str, readers: list[str], settings: Settings) -> None:
    lacking = [f"roles.{role}" for role in readers if not settings.speaks(role)]
    if lacking and is_foreign(text):
        raise UserError(
            f"{key} does not read as English. Write it in English, or give a language model to "
            f"{', '.join(lacking)}"
        )
