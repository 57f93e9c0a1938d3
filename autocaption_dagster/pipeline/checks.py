"""What can be found wrong before any model is called."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.devices import card, card_memory
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.models.remote import endpoint, managed
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings

_HOSTED = ("openai", "azure", "gemini")
_SPARE_GIB = 1.5  # The least that vLLM needs beside the weights.
_BYTES_A_VIDEO = 2e6  # Tables and replies, generously.


def check_allowed(settings: Settings, tables: Iterable[str]) -> None:
    """Refuses at once a run that would otherwise fail only after it had spent something."""
    tables = list(tables)
    [captioner] = settings.cast("captioner")
    if any(STAGES[table].trains for table in tables) and captioner.backend in _HOSTED:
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
    together = [model for model in models.values() if model in settings.everyone()]
    if any(model.backend == "managed" for model in together):
        yield "GPU memory", outcome(_check_cards, together, roles)
    yield "disk", outcome(_check_disk, store, videos)


def _roles(settings: Settings, tables: Iterable[str]) -> list[str]:
    return [role for table in tables for role in STAGES[table].needs(settings).roles]


def _check_model(model: ModelSettings, roles: Roles) -> None:
    if model.has_weights:
        roles.pins.find(model, pin=True)
    else:
        from autocaption_dagster.models.remote.connection import check_offers

        roles.run(check_offers(model))
    if model.backend == "managed":
        managed.program()


def _check_cards(models: list[ModelSettings], roles: Roles) -> None:
    if roles.loader.servers.shared():
        return
    memory = card_memory()
    for gpu, share in managed.memory_shares(models).items():
        if card(gpu) not in memory:
            raise UserError(f"GPU {gpu} is needed, and nvidia-smi does not list it")
        total, free = memory[card(gpu)]
        if share * total > free:
            raise UserError(
                f"GPU {gpu} has {free:.0f} GiB free, and {share * total:.0f} are needed"
            )
    for model in (model for model in models if model.backend == "managed"):
        room = model.memory_share * min(memory[card(gpu)][0] for gpu in model.gpus)
        needed = _weights_gib(roles.pins.find(model, pin=True)) / model.tensor_parallel + _SPARE_GIB
        if needed > room:
            raise UserError(
                f"{model.name} needs {needed:.0f} GiB a card, and its share is {room:.0f}"
            )


def _weights_gib(spec: PinnedModel) -> float:
    if spec.folder:
        return sum(file.stat().st_size for file in spec.folder.glob("*.safetensors")) / 2**30
    from huggingface_hub import model_info

    try:
        files = model_info(spec.source, revision=spec.revision, files_metadata=True).siblings or []
    except OSError:  # Offline. vLLM will say so itself if the weights do not fit.
        return 0
    return sum(f.size or 0 for f in files if f.rfilename.endswith(".safetensors")) / 2**30


def _check_disk(store: Path, videos: int) -> None:
    free = shutil.disk_usage(
        next(folder for folder in (store, *store.parents) if folder.exists())
    ).free
    if free < (needed := 1e9 + videos * _BYTES_A_VIDEO):
        raise UserError(f"{store} has {free / 1e9:.1f} GB free, and may need {needed / 1e9:.1f}")
