"""`dpo_checkpoint`: the same pairs and recipe train once, and no adapter is ever replaced."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.hashing import digest
from autocaption_dagster.models.interface import Model
from autocaption_dagster.roles import Roles
from autocaption_dagster.settings import Settings
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Partition, Recipe
from autocaption_dagster.store.store import ADAPTER_RECORD, Store
from autocaption_dagster.store.tables import Output, Row
from autocaption_dagster.store.tables.training import DPO_CHECKPOINT
from autocaption_dagster.video.video import Video


def checkpoint(
    pairs: list[Row],
    video: Callable[[str], Video],
    recipe: Recipe,
    store: Store,
    roles: Roles,
    settings: Settings,
) -> Output:
    if not pairs:
        return Output([], {"there are no preference pairs to train on": 1})
    texts = [(p["video_id"], p["prompt"], p["chosen"], p["rejected"]) for p in pairs]
    path = f"adapters/{digest(recipe.id, texts)}"
    with store.folder.lock(f"{path}.lock", "this adapter", roles.loader.release):
        if not (folder := store.adapter(path)):
            from autocaption_dagster.training.dpo import train
            from autocaption_dagster.training.packed import Pair

            [spec], work = roles.pinned("trainee"), store.root / f"{path}.work"
            examples = [Pair(video(video_id), *rest) for video_id, *rest in texts]
            roles.loader.release()  # Training needs the memory that inference holds.
            row = train(
                roles.loader.network(spec), examples, settings.training, settings.seed, work
            )
            row |= {"base_model": spec.source, "base_revision": spec.revision}
            base = spec.settings.model_dump(exclude_unset=True) | {"revision": spec.revision}
            replace_text(
                work / "adapter" / ADAPTER_RECORD, json.dumps({"row": row, "base": base}, indent=2)
            )
            folder = store.save_adapter(path, work / "adapter")
            shutil.rmtree(work)
    return Output([_record(folder)["row"] | {"path": path}])


def tuned_captioner(threshold: float, store: Store, roles: Roles, settings: Settings) -> Model:
    """The threshold's adapter on the model that it was trained on, whatever the settings say."""
    manifest = store.manifest(Partition(DPO_CHECKPOINT.name, threshold=threshold))
    if manifest is None or not manifest.rows:
        built = [str(m.partition.threshold) for m in store.manifests(DPO_CHECKPOINT.name) if m.rows]
        known = f"thresholds with one: {', '.join(built) or 'none'}"
        why = ", ".join(manifest.drops) if manifest else known
        raise UserError(f"threshold {threshold} has no adapter ({why})")
    if not (folder := store.adapter(path := store.rows(manifest)[0]["path"])):
        raise UserError(f"{store.folder.address(path)} has been deleted")
    base, [today] = _record(folder)["base"], settings.cast("captioner")
    managed = today.backend == "managed" and today.name == base["name"]
    return roles.tuned_captioner(
        today.model_copy(update=base) if managed else ModelSettings(**base), folder
    )


def _record(folder: Path) -> Row:
    record: Row = json.loads((folder / ADAPTER_RECORD).read_bytes())
    return record
