"""What can be found wrong before any model is called."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.devices import card, card_memory
from autocaption_dagster.models.remote import endpoint, managed
from autocaption_dagster.models.remote.memory import gib_a_card
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings

_BYTES_A_VIDEO = 2e6  # Tables and replies, generously.


def check_allowed(settings: Settings, tables: Iterable[str]) -> None:
    """Refuses at once a run that would otherwise fail only after it had spent something."""
    tables = list(tables)
    [captioner] = settings.cast("captioner")
    if any(STAGES[table].trains for table in tables) and captioner.hosted:
        raise UserError(
            f"{captioner.name} is hosted, so it cannot be trained; "
            "stop at --until preference_pairs, or set build.dpo = false"
        )
    managed.memory_shares(settings.everyone())
    for role in _roles(settings, tables):
        for model in settings.cast(role):
            endpoint.check_spending(model, settings.budget)


def readiness(
    settings: Settings, roles: Roles, tables: list[str], videos: int, store: Path
) -> Iterator[tuple[str, str | None]]:
    """Each thing checked, and what is wrong with it."""

    def outcome(check: Callable[..., object], *arguments: object) -> str | None:
        try:
            check(*arguments)
        except UserError as fault:
            return str(fault)
        return None

    yield "settings and budget", outcome(check_allowed, settings, tables)
    models = {
        model.model_dump_json(exclude={"frames", "pixels"}): model
        for role in _roles(settings, tables)
        for model in settings.cast(role)
    }
    for model in models.values():
        yield f"{model.name} ({model.backend})", outcome(_check_model, model, roles)
    # Ranked models take turns on the cards, so they need no share beside the others.
    if served := [model for model in models.values() if model.backend == "managed"]:
        together = [model for model in served if model in settings.everyone()]
        yield "GPU memory", outcome(_check_cards, served, together, roles)
    yield "disk", outcome(_check_disk, store, videos)


def _roles(settings: Settings, tables: Iterable[str]) -> list[str]:
    return [role for table in tables for role in STAGES[table].needs(settings).roles]


def _check_model(model: ModelSettings, roles: Roles) -> None:
    if model.has_weights:
        roles.pins.find(model, pin=True)
    elif model.backend != "custom":
        from autocaption_dagster.models.remote.connection import check_offers

        roles.run(check_offers(model))
    if model.backend == "managed":
        managed.program()


def _check_cards(models: list[ModelSettings], together: list[ModelSettings], roles: Roles) -> None:
    if roles.loader.servers.shared():
        return
    for model in models:
        _check_share(model, roles)
    memory = card_memory()
    for gpu, share in managed.memory_shares(together).items():
        total, free = memory[card(gpu)]
        if share * total > free:
            raise UserError(
                f"GPU {gpu} has {free:.0f} GiB free, and {share * total:.0f} are needed"
            )


def _check_share(model: ModelSettings, roles: Roles) -> None:
    memory = card_memory()
    if missing := [gpu for gpu in model.gpus if card(gpu) not in memory]:
        raise UserError(f"GPU {missing[0]} is needed, and nvidia-smi does not list it")
    room = model.memory_share * min(memory[card(gpu)][0] for gpu in model.gpus)
    if (needed := gib_a_card(roles.pins.find(model, pin=True))) > room:
        raise UserError(
            f"{model.name} needs {needed:.1f} GiB a card, and its share is {room:.1f}; "
            "raise its memory_share, or lower its context_tokens"
        )


def _check_disk(store: Path, videos: int) -> None:
    existing = next(folder for folder in (store, *store.parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    if free < (needed := 1e9 + videos * _BYTES_A_VIDEO):
        raise UserError(f"{store} has {free / 1e9:.1f} GB free, and may need {needed / 1e9:.1f}")
