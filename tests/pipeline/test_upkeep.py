"""Backfills, retries, pruning and the checks."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.pipeline.asset_checks import asset_checks_of
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.store.manifest import INDEX, Partition
from autocaption_dagster.store.prune import prune
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.video.video import Video
from support import column, contents

CHAIN = tables_until("preference_pairs")
PAIRS = Partition("preference_pairs", threshold=0.8)


def faults(pipeline):
    return {
        (table, invariant.name)
        for table in TABLES
        for manifest in pipeline.store.manifests(table)
        for invariant in asset_checks_of(table)
        if invariant.fault(manifest, pipeline.status())
    }


def test_a_backfill_builds_its_batches_alone_and_trains_on_no_part(cli, home, videos, scripted):
    assert cli("run", videos, "--batch", "2", "--set", "build.ranking=false").code == 0
    assert scripted.videos_seen() == {Video.from_file(videos / "d.mp4").id}
    store = Pipeline(home).store
    assert store.head(PAIRS).missing == ["batch-0001"] and not store.heads("dpo_checkpoint")
    assert "there is no batch 'batch-0009'" in cli("run", "--batch", "9").err


def test_a_backfill_after_a_change_leaves_the_pairs_until_all_agree(run, home):
    before = run().store.head(PAIRS).version
    for batch, same in [("batch-0002", True), ("batch-0001", False)]:
        pipeline = Pipeline(home, {"seed": 1})
        pipeline.run(until="preference_pairs", batches=[batch])
        assert (pipeline.store.head(PAIRS).version == before) == same


def test_a_quarantined_video_is_tried_again_only_when_asked(run, home, video, scripted):
    def fail_on_a(seen):
        if seen == video:
            raise BadVideo("the disk hiccupped")

    scripted.before_call = fail_on_a
    assert faults(run()) == {("mcts_trees", "quarantine_share")}
    scripted.before_call = lambda _: None
    assert video.id not in column(run(), "SELECT video_id FROM preference_pairs")
    pipeline = Pipeline(home)
    pipeline.run(until="preference_pairs", retry=True)
    assert scripted.videos_seen() == {video.id} and not faults(pipeline)
    assert video.id in column(pipeline, "SELECT video_id FROM preference_pairs")


def test_prune_keeps_the_tables_their_lineage_removed_videos_and_what_was_paid(
    run, home, video, scripted, tmp_path
):
    old = run(seed=1).store.manifest(Partition("mcts_trees", "batch-0001"))
    whole = contents(run(), CHAIN)
    shutil.move(video.path, tmp_path)
    pipeline = run()
    store, tables = pipeline.store, [*CHAIN, "model_calls"]
    store.folder.write("tables/mcts_trees/batch-0001/.left.draft", b"x")
    before, files = contents(pipeline, tables), store.folder.items("")

    listed = prune(store, dry_run=True)
    assert store.folder.items("tables/mcts_trees/batch-0001/") and set(listed) < set(
        store.folder.items("")
    )
    assert prune(store) == listed and prune(store) == []
    assert not (store.root / store.key(old)).exists() and not list(store.root.rglob("*.draft"))
    assert {i.key for i in files} - {i.key for i in store.folder.items("")} == {
        i.key for i in listed
    }
    assert contents(pipeline, tables) == before and not faults(pipeline)

    run(seed=1)
    assert scripted.calls == []
    shutil.rmtree(home.path / "cache")
    shutil.move(tmp_path / video.path.name, video.path)
    assert contents(run(), CHAIN) == whole and scripted.calls == []


def test_prune_keeps_what_fed_an_earlier_adapter(run, tiny_model):
    tiny = {"thresholds": [0.8], "roles": {"captioner": str(tiny_model)}}
    [first] = run("dpo_checkpoint", **tiny).store.heads("dpo_checkpoint")
    store = run("dpo_checkpoint", seed=1, **tiny).store
    prune(store)
    assert all(store.ancestors(first).values()) and store.adapters.fetch(
        store.rows(first)[0]["path"]
    )


def test_prune_waits_for_a_run(run):
    store = run("raw_videos").store
    with store.building(INDEX, lambda: None), pytest.raises(UserError, match="a run is using"):
        prune(store)


def rewrite(store, partition, edit):
    head = store.head(partition)
    table = store.read(head)
    pq.write_table(pa.Table.from_pylist(edit(table.to_pylist()), table.schema), store.file(head))


def test_each_check_fails_on_its_own_fault(run, video):
    pipeline = run()
    store, found = pipeline.store, set()

    def new_faults():
        fresh = faults(pipeline) - found
        found.update(fresh)
        return fresh

    assert not new_faults()
    rewrite(store, PAIRS, lambda rows: [row | {"gap": row["position"] + 1.0} for row in rows])
    assert new_faults() == {("preference_pairs", "in_order")}
    rewrite(store, Partition("benchmark", "batch-0001", 0.9), lambda rows: rows[:1])
    assert new_faults() == {("benchmark", "nested")}
    rewrite(store, INDEX, lambda rows: [row | {"group": "one"} for row in rows])
    assert new_faults() == {("preference_pairs", "no_leak")}
    store.file(store.head(Partition("benchmark", "batch-0002", 0.8))).with_suffix(".json").unlink()
    assert ("preference_pairs", "lineage") in new_faults()


def test_pairs_that_fail_a_check_are_never_trained_on_or_exported(run, cli, monkeypatch, tmp_path):
    monkeypatch.setattr("autocaption_dagster.pipeline.stages.pairs.curriculum", lambda p: p)
    for threshold in (0.8, 0.9, 0.8):  # The third run finds both committed, and goes to train.
        fault = rf"the check in_order failed: preference_pairs \[{threshold}\]"
        with pytest.raises(UserError, match=fault):
            run("dpo_checkpoint")
    assert "in_order failed" in cli("export", "ms-swift", tmp_path / "out").err
    assert not Pipeline().store.heads("dpo_checkpoint")
