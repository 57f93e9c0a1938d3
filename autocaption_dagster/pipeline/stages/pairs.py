"""The work of `preference_pairs`. A batch that has not changed keeps the pairs that it gave."""

from contextlib import suppress

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.build import Build
from autocaption_dagster.pipeline.outputs import entry_of, row_finder
from autocaption_dagster.reflection.pairs import curriculum, pairs_of
from autocaption_dagster.rows import PreferencePair, TrajectoryRound
from autocaption_dagster.store.manifest import Entry, Head, Manifest
from autocaption_dagster.store.tables import Output
from autocaption_dagster.store.tables.training import REFLECTION_TRAJECTORIES


def preference_pairs(build: Build) -> Manifest:
    batches, least_gap = build.heads(REFLECTION_TRAJECTORIES), build.settings.reflection.least_gap
    entries, pairs = _unchanged(build, batches)
    done = {entry.batch for entry in entries.values()}
    for head in (head for head in batches if head.partition.batch not in done):
        # The score that ended these trajectories, which today's settings may not have.
        made = head.recipes[head.partition.table]
        stop_score = made.settings[f"reflection.{made.models['scorer']}.stop_score"]
        rounds = row_finder(build.store.read_stage_columns(head))
        for video, entry in build.store.version(head.partition, head.version).videos.items():
            kept = pairs_of(TrajectoryRound.from_rows(rounds(video)), stop_score, least_gap)
            fingerprint = digest(build.recipe.id, entry.content)
            entries[video] = entry_of(fingerprint, entry, Output.of(kept))
            pairs += kept.rows
    return build.commit([pair.to_row() for pair in curriculum(pairs)], videos=entries)


def _unchanged(build: Build, batches: list[Head]) -> tuple[dict[str, Entry], list[PreferencePair]]:
    """The entries and pairs that the current version took from these very batches."""
    with suppress(Damaged):
        before = build.store.manifest(build.partition)
        if before and not before.erased and before.recipes[build.partition.table] == build.recipe:
            read = {(head.partition, head.version) for head in batches if not head.erased}
            same = {partition.batch for partition, _ in read.intersection(before.upstream)}
            entries = {video: e for video, e in before.videos.items() if e.batch in same}
            rows = (row for row in build.store.rows(before) if row["video_id"] in entries)
            return entries, PreferencePair.from_rows(rows)
    return {}, []
