"""Removes all that a home and its store hold of some videos, but for the adapters."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import pyarrow.compute as pc
from safetensors import SafetensorError, safe_open

from autocaption_dagster import measurement
from autocaption_dagster.measurement.cache import MeasurementCache
from autocaption_dagster.models.attribution import Said, strings_in, traces
from autocaption_dagster.models.cache import ReplyCache
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.selection import Selection
from autocaption_dagster.progress import log
from autocaption_dagster.prompts import BUNDLED
from autocaption_dagster.store.compact import compact
from autocaption_dagster.store.damage import require_whole, restore_logs
from autocaption_dagster.store.erase import Eraser
from autocaption_dagster.store.forgotten import Forgotten
from autocaption_dagster.store.prune import require_idle
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import LOGS
from autocaption_dagster.store.texts import texts_of
from autocaption_dagster.video.video import Video


def require_ready(store: Store) -> None:
    """An old version may hold the work that rebuilds a damaged one."""
    require_idle(store, "forget")
    require_whole(store)
    for name in LOGS:
        store.logs.read(name)


def forget(pipeline: Pipeline, chosen: Selection, elsewhere: Callable[[], None]) -> None:
    """`elsewhere` clears what the layers above hold. The tables go after all that needs them."""
    store, home = pipeline.store, pipeline.home.path
    require_ready(store)
    restore_logs(store)
    _record(store, chosen)
    replies = home / "cache" / "replies.sqlite"
    with closing(ReplyCache(replies)) as cache:
        if replies.exists():
            _forget_unowned(cache, pipeline, chosen)
        elsewhere()
        Eraser(store, chosen.ids, chosen.unnamer()).erase()
        if replies.exists():
            cache.delete(videos=chosen.ids)
            compact(replies)
    # A downloaded file has the pictures of all its clips.
    named = chosen.ids | {row["file_id"] for row in chosen.rows if row["file_id"]}
    for file in [*_cached(home / "cache", named), *home.glob("servers/*.log")]:
        file.unlink(missing_ok=True)


def _record(store: Store, chosen: Selection) -> None:
    """First of all, so that no run takes them in again, and a second try knows their names."""
    Forgotten(store.logs).add(
        {
            "video_id": video,
            "names": chosen.names(video),
            "files": [(f["path"], f["stamp"]) for f in chosen.files if f["video_id"] == video],
            "adapters": chosen.adapters[video],
        }
        for video in sorted(chosen.ids)
    )


def _forget_unowned(cache: ReplyCache, pipeline: Pipeline, chosen: Selection) -> None:
    store, ids = pipeline.store, chosen.ids
    theirs = pc.field("video_id").isin(list(ids))

    def unowned() -> Iterator[Said]:
        return (Said(key, r["text"], r["cut"]) for key, video, r in cache.texts() if not video)

    def forgotten() -> Iterator[str]:
        yield from texts_of(store, theirs)
        yield from (reply["text"] for _, video, reply in cache.texts() if video in ids)

    def remaining() -> Iterator[str]:
        yield from texts_of(store, ~theirs)
        yield from (r["text"] for _, video, r in cache.texts() if video and video not in ids)
        for file in BUNDLED.glob("*.toml"):  # They have the words that typed replies choose from.
            yield from strings_in(pipeline.roles.prompts[file.stem])

    if found := traces(unowned, forgotten(), remaining):
        log.info("%d cached replies that name no video are deleted for their words.", len(found))
    cache.delete([*found, *_measurements(cache, chosen)])


def _measurements(cache: ReplyCache, chosen: Selection) -> set[str]:
    """Their keys, since an earlier release stored them with no owner."""
    views = {(row["video_id"], row["corrections"]) for row in chosen.rows}
    return {
        MeasurementCache(cache, version).key(Video(video, Path(), corrections=corrections))
        for video, corrections in views | {(video, None) for video in chosen.ids}
        for version in range(1, measurement.VERSION + 1)
    }


def _cached(cache: Path, ids: set[str]) -> Iterator[Path]:
    """Copies from S3 are fetched again, and a feature with no owner is computed again."""
    for file in (file for file in cache.rglob("*") if file.is_file()):
        kind, *within = file.relative_to(cache).parts
        if kind == "s3":
            unwanted = within[1:2] != ["adapters"]
        elif kind == "features":
            unwanted = _owner(file) in (None, *ids)
        else:
            unwanted = file.stem in ids or file.suffix == ".draft"
        if unwanted:
            yield file


def _owner(features: Path) -> str | None:
    with suppress(SafetensorError, OSError), safe_open(features, "numpy") as file:
        return (file.metadata() or {}).get("video_id")
    return None
