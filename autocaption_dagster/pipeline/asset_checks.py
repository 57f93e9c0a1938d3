"""What must hold of a partition once it is committed: Dagster's asset checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.status import Status
from autocaption_dagster.store.layout import place
from autocaption_dagster.store.manifest import INDEX, Head, Manifest
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables import TABLES


@dataclass(frozen=True)
class AssetCheck:
    name: str
    description: str
    tables: tuple[str, ...]
    fault: Callable[[Manifest, Status], str | None]
    warning: bool = False  # Its failure is worth a look, but the rows are right.


Faults = dict[AssetCheck, str | None]


def _leak(manifest: Manifest, status: Status) -> str | None:
    store, index = status.store, status.store.head(INDEX)
    assert index
    columns = ["split", "video_id", "family", "leaked", "group", "file_id"]
    sides = list(zip(*store.read(index, columns).to_pydict().values(), strict=True))
    used = _distinct(store, manifest, "video_id")
    tests = [side for split, *side in sides if split == "test"]
    held_out = {name for video, _, _, *sources in tests for name in (video, *sources) if name}
    scored = {family for _, family, unscored, *_ in tests if family and not unscored}
    leaked = {
        video
        for _, video, family, _, *sources in sides
        if video in used and ({video, *sources} & held_out or family in scored)
    }
    return f"{len(leaked)} videos are test videos or share a family with one" if leaked else None


def _not_nested(manifest: Manifest, status: Status) -> str | None:
    """Another threshold that is stale will be compared when it is built again."""
    others = [manifest.partition._replace(threshold=each) for each in status.settings.thresholds]
    heads = [status.head(other) for other in others if not status.pending(other)]
    points = {
        head.partition.threshold or 0: _distinct(status.store, head, "key_point_id")
        for head in filter(None, heads)
    }
    for lower, higher in pairwise(sorted(points)):
        if lost := points[lower] - points[higher]:
            return f"{len(lost)} points of threshold {lower} are not in threshold {higher}"
    return None


def _many_quarantined(manifest: Manifest, status: Status) -> str | None:
    count, videos = sum(e.quarantined for e in manifest.videos.values()), len(manifest.videos)
    if count <= videos * status.settings.limits.quarantine_share:
        return None
    return f"{count} of {videos} videos are quarantined; the `drops` table has the reasons"


def _out_of_order(manifest: Manifest, status: Status) -> str | None:
    positions, gaps = status.store.read(manifest, ["position", "gap"]).to_pydict().values()
    if positions != list(range(len(positions))):
        return "the positions do not count up from 0"
    descending = gaps == sorted(gaps, reverse=True) and all(gap > 0 for gap in gaps)
    return None if descending else "the gaps do not descend, or one is not above 0"


def _unresolved(manifest: Manifest, status: Status) -> str | None:
    store = status.store
    for (source, version), head in store.ancestors(manifest).items():
        if head is None:
            file = store.folder.address(f"{place(source)}{version}.json")
            return f"{file}, which fed it, is missing or damaged; `autocaption run` mends that"
    if _distinct(store, manifest, "version") - {manifest.version}:
        return "some rows name another version than their manifest"
    listed = manifest.videos and manifest.upstream
    if listed and (strays := _distinct(store, manifest, "video_id") - manifest.videos.keys()):
        return f"{len(strays)} videos have rows, but no entry in the manifest"
    return None


def _distinct(store: Store, head: Head, column: str) -> set[str]:
    return set(store.read(head, [column])[column].unique().to_pylist())


_TRAINED_ON = ("preference_pairs", "sft_captions")
ASSET_CHECKS = (
    AssetCheck(
        "no_leak",
        "No test video is trained on, nor the family of one that is scored.",
        _TRAINED_ON,
        _leak,
    ),
    AssetCheck(
        "nested", "A threshold holds every lower one's points.", ("benchmark",), _not_nested
    ),
    AssetCheck(
        "quarantine_share",
        "At most limits.quarantine_share of the batch is quarantined.",
        ("raw_videos", "mcts_trees"),
        _many_quarantined,
        warning=True,
    ),
    AssetCheck("in_order", "Pairs descend by gap.", ("preference_pairs",), _out_of_order),
    AssetCheck("lineage", "All that fed each row is in the store.", tuple(TABLES), _unresolved),
)


def asset_checks_of(table: str) -> list[AssetCheck]:
    return [check for check in ASSET_CHECKS if table in check.tables]


def faults_in(manifest: Manifest, status: Status) -> Faults:
    partition = manifest.partition
    found = {each: each.fault(manifest, status) for each in asset_checks_of(partition.table)}
    return {check: fault and f"{partition}: {fault}" for check, fault in found.items()}


def require_sound(manifests: Iterable[Manifest], status: Status) -> None:
    """A partition that fails stays in the store, so what trains on one must call this too."""
    for manifest in manifests:
        for check, fault in faults_in(manifest, status).items():
            if fault and not check.warning:
                raise UserError(f"the check {check.name} failed: {fault}")
