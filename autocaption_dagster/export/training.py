"""`export` of training data for another trainer, and of an adapter merged into its model."""

import shutil
from pathlib import Path
from typing import Any

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.sharing import ancestors_in, teachers_of, write_ancestors
from autocaption_dagster.export import formats
from autocaption_dagster.export.media import copy_into
from autocaption_dagster.files import new_folder
from autocaption_dagster.models.interface import as_text
from autocaption_dagster.pipeline.asset_checks import require_sound
from autocaption_dagster.pipeline.checkpoint import stored_adapter
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.progress import log, progress
from autocaption_dagster.rows import PreferencePair, SftCaption
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Row, Table
from autocaption_dagster.store.tables.training import (
    DPO_CHECKPOINT,
    PREFERENCE_PAIRS,
    SFT_CAPTIONS,
    SFT_CHECKPOINT,
)
from autocaption_dagster.training.curriculum import dpo_examples, sft_examples
from autocaption_dagster.video.video import Video

_DATA = {"llama-factory": formats.llama_factory, "ms-swift": formats.ms_swift, "trl": formats.trl}
_MERGED = {"merged": DPO_CHECKPOINT, "merged-sft": SFT_CHECKPOINT}
FORMATS = (*_DATA, *_MERGED)


def export(format_: str, pipeline: Pipeline, out: Path, threshold: float) -> None:
    out = out.resolve()
    with new_folder(out) as draft:
        if format_ in _MERGED:
            _merge(pipeline, threshold, _MERGED[format_], draft)
        else:
            _data(format_, pipeline, threshold, draft, out)


def _data(format_: str, pipeline: Pipeline, threshold: float, draft: Path, out: Path) -> None:
    settings = pipeline.settings
    pairs, captions = (_rows(pipeline, t, threshold) for t in (PREFERENCE_PAIRS, SFT_CAPTIONS))
    sets = {
        "dpo": dpo_examples(
            PreferencePair.from_rows(pairs), settings.training.order, settings.seed
        ),
        "sft": sft_examples(SftCaption.from_rows(captions), settings.seed),
    }
    if not (videos := sorted({video for examples in sets.values() for video, *_ in examples})):
        raise UserError(f"threshold {threshold} has no preference_pairs or sft_captions to export")
    [seen], find, media = settings.cast("trainee"), pipeline.video_finder(), {}
    with progress("Exporting", len(videos)) as advance:
        for video in map(find, videos):
            files = _frames(video, seen, draft) if format_ == "trl" else [_file(video, draft)]
            media[video.id] = [str(out / file) for file in files]
            advance()
    samples = {
        stage: [
            formats.Sample(media[video], as_text(asked), as_text(chosen), other and as_text(other))
            for video, asked, chosen, other in examples
        ]
        for stage, examples in sets.items()
        if examples
    }
    _DATA[format_](samples, draft, out)


def _rows(pipeline: Pipeline, table: Table, threshold: float) -> list[Row]:
    heads = [m for m in pipeline.store.manifests(table.name) if m.partition.threshold == threshold]
    status = pipeline.status()
    require_sound(heads, status)
    if stale := next((head for head in heads if status.pending(head.partition)), None):
        log.warning("%s is stale; `autocaption lineage %s` says why.", stale.partition, table.name)
    return [row for head in heads for row in pipeline.store.rows(head)]


def _file(video: Video, draft: Path) -> Path:
    """A whole file on this machine stays where it is."""
    if video.span or video.prefix:
        return copy_into(draft, video)
    with video.on_disk() as file:
        return file.absolute()


def _frames(video: Video, seen: ModelSettings, draft: Path) -> list[Path]:
    (draft / "frames" / video.id).mkdir(parents=True)
    files = [Path("frames", video.id, f"{number:02}.jpg") for number in range(seen.frames)]
    images = video.frames(seen.frames, seen.pixels, seen.reader).images
    for file, image in zip(files, images, strict=True):
        image.save(draft / file, quality=95)
    return files


def _merge(pipeline: Pipeline, threshold: float, table: Table, draft: Path) -> None:
    adapter, base = stored_adapter(threshold, pipeline.store, table)
    spec = pipeline.roles.pins.find(base, pin=True)

    from peft import PeftModel
    from transformers import AutoModelForImageTextToText, AutoProcessor

    source: dict[str, Any] = {"revision": spec.hub_revision}
    model = AutoModelForImageTextToText.from_pretrained(spec.source, **source, dtype="auto")
    PeftModel.from_pretrained(model, adapter).merge_and_unload().save_pretrained(draft)
    AutoProcessor.from_pretrained(spec.source, **source).save_pretrained(draft)
    head = pipeline.store.current(Partition(table.name, threshold=threshold))
    assert head
    write_ancestors(draft, [spec.label, *ancestors_in(spec.folder), *teachers_of(head.models)])
    shutil.copy(adapter / "README.md", draft / "ADAPTER.md")
