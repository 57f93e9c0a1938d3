import shutil
from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.checkpoint import stored_adapter
from autocaption_dagster.pipeline.lineage import lineages
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.storage.local import LocalFolder
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.store.tables.training import DPO_CHECKPOINT
from support import column


def test_a_newer_format_is_refused(run, home):
    (run("raw_videos").store.root / "format.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="has format 2"):
        Pipeline(home)


def test_a_store_of_format_1_opens_whole(home):
    """The folder was written with scripted models. It must never be written again."""
    pipeline = Pipeline(home, {"store": str(Path(__file__).with_name("format-1"))})
    tables = ["video_index", *tables_until("dpo_checkpoint"), "model_calls", "drops"]
    assert [len(list(pipeline.query(f"FROM {name}").rows())) for name in tables] == [
        *(1, 1, 6, 16, 13, 15, 5, 0, 11, 3)
    ]
    [facts] = lineages("preference_pairs", 0.8, pipeline.store, pipeline.status())
    assert len(facts["upstream"]) == 6


def test_tables_have_their_columns_before_they_have_rows(home):
    for name, table in TABLES.items():
        assert Pipeline(home).query(f"FROM {name}").names == list(table.columns)


def test_readers_keep_the_old_table_until_a_commit_is_whole(run, monkeypatch):
    pipeline, write = run("mcts_trees"), LocalFolder.write
    before = list(pipeline.query("FROM mcts_trees").rows())

    def full_disk(folder, key, data, **options):
        if key.endswith("current.json") and "mcts_trees" in key:
            raise OSError("No space left on device")
        write(folder, key, data, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(LocalFolder, "write", full_disk)
        run("mcts_trees", seed=1)
    assert list(pipeline.query("FROM mcts_trees").rows()) == before
    assert list(run("mcts_trees", seed=1).query("FROM mcts_trees").rows()) != before


def test_a_moved_home_keeps_its_tables_and_adapters(run, home, tiny_model, tmp_path, scripted):
    overrides = {"thresholds": [0.8], "roles": {"captioner": str(tiny_model)}}
    run("dpo_checkpoint", **overrides)
    moved = Pipeline(shutil.move(home.path, tmp_path / "it's [moved]"), overrides)
    [adapter] = column(moved, "SELECT path FROM dpo_checkpoint")
    assert (tmp_path / adapter / "adapter_config.json").exists()
    assert not moved.status().stale("dpo_checkpoint")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM nope", "the tables are video_index"),
        ("SELECT x FROM benchmark", '"x"'),
    ],
)
def test_a_mistake_in_sql_is_one_line(home, sql, cause):
    with pytest.raises(UserError, match=cause) as raised:
        Pipeline(home).query(sql)
    assert "\n" not in str(raised.value)


def test_a_query_reads_its_own_files_whatever_the_folder_is_called(run, home, tmp_path):
    rows = list(run("benchmark").query("FROM benchmark").rows())
    shutil.copytree(home.path, tmp_path / "threshold=1" / "a1x")
    odd = shutil.move(home.path, tmp_path / "threshold=1" / "a[1]*")
    assert list(Pipeline(odd).query("FROM benchmark").rows()) == rows


def test_an_adapter_opens_though_it_records_a_setting_that_is_gone(run, tiny_model):
    store = run("dpo_checkpoint", thresholds=[0.8], roles={"captioner": str(tiny_model)}).store
    folder, before = stored_adapter(0.8, store, DPO_CHECKPOINT)
    _, record = store.adapters.fetch(path := str(folder.relative_to(store.root)))
    record.base["measures_stillness"] = True  # As 0.3.0 wrote it on the cpu profile.
    store.adapters.save(path, folder, record)
    assert stored_adapter(0.8, store, DPO_CHECKPOINT) == (folder, before)
