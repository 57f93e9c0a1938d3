"""The checkpoints: the same examples and recipe train once, and no whole adapter is replaced."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.hashing import digest
from autocaption_dagster.models.interface import Model
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.adapters import AdapterRecord
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import Row, Table
from autocaption_dagster.store.tables.training import DPO_CHECKPOINT, SFT_CHECKPOINT
from autocaption_dagster.training.curriculum import Example
from autocaption_dagster.training.thought_process import Thinking


def checkpoint(
    build: Build, read: Table, examples: list[Example], settings: TrainingSettings, audit: Row
) -> Row:
    """The row of the adapter that is trained on `examples`, which came from the table `read`."""
    store, roles = build.store, build.roles
    path = f"adapters/{digest(build.recipe.id, examples)}"
    with store.folder.lock(f"{path}.lock", "this adapter", roles.loader.release):
        if not (record := _finished(store, path)):
            from autocaption_dagster.training.card import model_card

            build.require_sound(build.manifests(read))
            [spec], work = roles.pinned("trainee"), store.root / f"{path}.work"
            earlier = roles.last_round if settings.start_from else None
            start = earlier.folder if earlier else None
            sources = build.lineages(build.heads(read))
            pairs = sum(example.rejected is not None for example in examples)
            passes = settings.epochs * (pairs or len(examples))  # A rehearsal shares its pair's.
            with roles.ledger.account("trainee", spec.label).charge(passes):
                row = _train(build, spec, examples, settings, work, start)
            row |= {"base_model": spec.source, "base_revision": spec.revision}
            if earlier:
                row |= {"round": earlier.number + 1, "start_from": settings.start_from}
            base = spec.settings.model_dump(exclude_unset=True) | {"revision": spec.revision}
            card = model_card(spec, row, examples[0].prompt, audit, build.recipe.settings, sources)
            record = AdapterRecord(row=row, base=base)
            replace_text(work / "adapter" / "README.md", card)
            if (work / "runs").exists():  # TensorBoard's.
                shutil.copytree(work / "runs", work / "adapter" / "runs", dirs_exist_ok=True)
            store.files.set_aside(*(item.key for item in store.folder.items(f"{path}/")))
            store.adapters.save(path, work / "adapter", record)
            shutil.rmtree(work)
    return {"round": 1} | record.row | {"path": path}


def start_from(settings: Settings) -> tuple[str, ...]:
    """Its key, for a recipe. A first round's has none."""
    return ("training.start_from",) if settings.training.start_from else ()


def tuned_captioner(
    threshold: float, store: Store, roles: Roles, settings: Settings, table: Table = DPO_CHECKPOINT
) -> Model:
    """The threshold's adapter on the model that it was trained on, whatever the settings say."""
    folder, base = stored_adapter(threshold, store, table)
    model = roles.tuned_captioner(as_served(base, settings), folder)
    return Thinking(model, roles.prompts) if table is SFT_CHECKPOINT else model


def as_served(base: ModelSettings, settings: Settings) -> ModelSettings:
    """An adapter's base runs in this process, unless it is the captioner that we serve."""
    [today] = settings.cast("captioner")
    if today.backend == "managed" and today.name == base.name:
        return today.model_copy(update=base.model_dump(exclude_unset=True))
    return base


def stored_adapter(threshold: float, store: Store, table: Table) -> tuple[Path, ModelSettings]:
    """The folder of a threshold's adapter, and the model that it adapts."""
    head = store.current(Partition(table.name, threshold=threshold))
    if head is None or not head.rows:
        built = [str(m.partition.threshold) for m in store.heads(table.name) if m.rows]
        known = f"thresholds with a {table.name}: {', '.join(built) or 'none'}"
        why = ", ".join(head.drops) if head else known
        raise UserError(f"threshold {threshold} has no adapter ({why})")
    folder, record = store.adapters.fetch(store.rows(head)[0]["path"])
    return folder, base_of(record)


def base_of(record: AdapterRecord) -> ModelSettings:
    # The release that trained it may have had settings that are gone.
    base = {key: value for key, value in record.base.items() if key in ModelSettings.model_fields}
    return ModelSettings(**base)


def _train(
    build: Build,
    spec: PinnedModel,
    examples: Sequence[Example],
    settings: TrainingSettings,
    work: Path,
    start: Path | None,
) -> Row:
    from autocaption_dagster.training.dpo import train
    from autocaption_dagster.training.packed import Pair
    from autocaption_dagster.training.processes import Job, train_on

    video, loader, seed = build.videos.finder(), build.roles.loader, build.settings.seed
    pairs = [Pair(video(e.video_id), e.prompt, e.chosen, e.rejected) for e in examples]
    loader.release()  # Training needs the memory that inference holds.
    if settings.processes == 1:
        row = train(loader.network(spec), pairs, settings, seed, work, start)
    else:
        devices = loader.hold_devices(spec, settings.processes)
        job = Job(spec, loader.features(), pairs, settings, seed, work, start)
        row = train_on(devices, job)
    loader.release()  # torch keeps what it has freed, and vLLM would not start beside that.
    return row


def _finished(store: Store, path: str) -> AdapterRecord | None:
    try:
        return store.adapters.check(path, again=True)
    except Damaged:
        return None
