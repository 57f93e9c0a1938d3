from itertools import pairwise

import dagster as dg
import pytest

from autocaption_dagster.assets.partitions import key_of, register_batches
from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.models.loader import Loader
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.reflection.pairs import curriculum
from autocaption_dagster.resources import Inference, Method, TableStore, VideoSource
from autocaption_dagster.resources.prefix import Prefix
from autocaption_dagster.settings import Settings
from autocaption_dagster.store.tables import TABLES
from support import column


def test_the_graph_is_the_chain_of_tables(home):
    definitions = build_definitions(home)
    dg.Definitions.validate_loadable(definitions)
    graph, names = (
        definitions.resolve_asset_graph(),
        ["video_index", *tables_until("dpo_checkpoint")],
    )
    for parent, child in pairwise(names):
        assert graph.get(dg.AssetKey(child)).parent_keys == {dg.AssetKey(parent)}


def test_a_backfill_waits_for_just_the_partitions_that_each_one_reads(run, home):
    pipeline, graph = run("raw_videos"), build_definitions(home).resolve_asset_graph()
    status = pipeline.status()
    with open_instance(home) as instance, dg.partition_loading_context(None, instance):
        register_batches(instance, pipeline, Prefix())
        for partition in (p for table in TABLES for p in status.partitions(table)):
            found = graph.get_parents_partitions(dg.AssetKey(partition.table), key_of(partition))
            read = [*status.sources(partition), *status.sources(partition, optional=True)]
            assert not found.required_but_nonexistent_parents_partitions
            assert found.parent_partitions == {
                (dg.AssetKey(source.table), key_of(source)) for source in read
            }


def test_a_new_home_has_a_batch_to_backfill(home):
    with open_instance(home) as instance:
        register_batches(instance, Pipeline(home), Prefix())
        assert instance.get_dynamic_partitions("batch") == ["batch-0001"]


def test_a_materialization_shows_its_rows_drops_models_and_what_fed_it(cli, home, videos, scripted):
    cli("run", videos, "--until", "preference_pairs")
    pipeline, key = Pipeline(home), dg.AssetKey("benchmark")
    with open_instance(home) as instance:
        assert not instance.telemetry_enabled
        assert instance.get_materialized_partitions(key) == {
            f"batch-000{b}|{t}" for b in (1, 2) for t in (0.8, 0.9)
        }
        found = instance.fetch_materializations(dg.AssetRecordsFilter(key, ["batch-0001|0.8"]), 1)
    event = found.records[0].asset_materialization
    shown = {name: entry.value for name, entry in event.metadata.items()}
    own = "FROM benchmark WHERE batch = 'batch-0001' AND threshold = 0.8"
    assert shown["dagster/partition_row_count"] == len(column(pipeline, f"SELECT text {own}"))
    assert [event.tags["dagster/data_version"]] == column(
        pipeline, f"SELECT DISTINCT version {own}"
    )
    assert shown["threshold"] == 0.8 and shown["drops"]["near-duplicate"] > 0
    assert "500M" in shown["models"]["mcts_trees"]["describer"]
    assert "verified_key_points [batch-0001]" in shown["upstream"]
    assert event.metadata["preview"].records[0].data["text"] in column(
        pipeline, f"SELECT text {own}"
    )
    assert [c.name for c in shown["dagster/column_schema"].columns] == list(
        TABLES["benchmark"].columns
    )


def launch(home, job, instance, key=None, **resources):
    config = {"resources": {name: {"config": values} for name, values in resources.items()}}
    resolved = build_definitions(home).resolve_job_def(job)
    return resolved.execute_in_process(config, instance, partition_key=key)


def test_launchpad_values_lie_over_the_homes_for_one_run(home, videos, scripted):
    with open_instance(home) as instance:
        launch(home, "index_videos", instance, source={"videos": str(videos)})
        assert instance.get_dynamic_partitions("batch") == ["batch-0001", "batch-0002"]
        launch(home, "search_batch", instance, "batch-0002", method={"search": {"alpha": 0.25}})
    [manifest] = Pipeline(home).store.manifests("mcts_trees")
    used = manifest.recipes["mcts_trees"].settings
    assert (used["search.alpha"], used["search.iterations"]) == (0.25, 4)
    assert home.settings().videos == str(videos)


def test_a_threshold_that_the_sensor_builds_becomes_a_partition(run, home):
    run("verified_key_points")
    job = build_definitions(home, {"thresholds": [0.85]}).resolve_job_def("catch_up")
    with open_instance(home) as instance:
        job.execute_in_process(
            {"ops": {"new_work": {"config": {"tables": ["benchmark"]}}}}, instance
        )
        assert "batch-0001|0.85" in instance.get_materialized_partitions(dg.AssetKey("benchmark"))


def test_a_launchpad_value_out_of_range_fails_with_its_name(home):
    with open_instance(home) as instance, pytest.raises(dg.DagsterError) as raised:
        launch(home, "index_videos", instance, source={"test_share": 2})
    assert "test_share = 2" in str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("key", "why"), [("../../x", "is not a batch"), ("batch-0009", "no batch")]
)
def test_a_batch_typed_in_the_ui_is_refused_and_the_index_clears_it(built, home, key, why):
    pipeline = built()
    with open_instance(home) as instance:
        instance.add_dynamic_partitions("batch", [key])
        with pytest.raises(dg.Failure, match=why):
            launch(home, "search_batch", instance, key)
        launch(home, "index_videos", instance)
        assert key not in instance.get_dynamic_partitions("batch")
    assert not pipeline.status().stale("preference_pairs")


def test_the_pairs_wait_for_a_stale_batch(run, home):
    run("reflection_trajectories", seed=1)
    with open_instance(home) as instance, pytest.raises(dg.Failure, match=r"waits for refl.*seed"):
        launch(home, "train_threshold", instance, "0.8")


def test_every_setting_is_on_one_resource():
    kinds = VideoSource, TableStore, Inference, Method
    fields = [name for kind in kinds for name in kind.model_fields]
    assert sorted([*fields, "profile"]) == sorted(Settings.model_fields)


def test_the_graphs_buttons_follow_build(home):
    def offered(**build):
        graph = build_definitions(home, {"build": build}).resolve_asset_graph()
        return {key.path[0] for key in graph.materializable_asset_keys}

    assert TABLES.keys() - offered() == {"sft_captions", "sft_checkpoint", "dataset_captions"}
    assert TABLES.keys() - offered(sft=True, dpo=False, dataset=True) == {"dpo_checkpoint"}


def test_a_batchs_failed_check_outlasts_a_later_batch_and_its_log_names_the_file(
    home, videos, scripted
):
    (videos / "a.mp4").write_text("not a video")
    with dg.DagsterInstance.ephemeral() as instance:
        launch(home, "index_videos", instance, source={"videos": str(videos)})
        first = launch(home, "search_batch", instance, "batch-0001")
        launch(home, "search_batch", instance, "batch-0002")
        check = dg.AssetCheckKey(dg.AssetKey("raw_videos"), "quarantine_share")
        history = instance.event_log_storage.get_asset_check_execution_history(check, 9)
        said = [entry.user_message for entry in instance.all_logs(first.run_id)]
    passed = {record.partition: record.evaluation.passed for record in history}
    assert passed == {"batch-0001": False, "batch-0002": True}
    assert any(line.startswith(f"Quarantined {videos / 'a.mp4'}") for line in said)


def test_a_checkpoints_figures_are_numbers(cli, home, videos, scripted, tiny_model):
    tiny = [f"--set=roles.captioner={tiny_model}", "--set=thresholds=[0.8]"]
    assert cli("run", videos, "--until", "dpo_checkpoint", *tiny).code == 0
    with open_instance(home) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("dpo_checkpoint"))
    shown, names = event.asset_materialization.metadata, ("pairs", "margin", "accuracy")
    [stored] = Pipeline(home).query(f"SELECT {', '.join(names)} FROM dpo_checkpoint").values()
    assert tuple(shown[name].value for name in names) == stored


def test_a_run_loads_each_model_once(cli, home, videos, scripted, monkeypatch):
    loaders = set()
    monkeypatch.setattr(Loader, "model", lambda loader, *_: loaders.add(loader) or scripted)
    monkeypatch.setattr(Loader, "release", lambda loader: loaders.add(len(scripted.calls)))
    assert cli("run", videos, "--set", "build.dpo=false").code == 0
    assert len(loaders) == 2 and len(scripted.calls) in loaders  # Released only at the end.


def test_history_written_with_open_connections_reads_as_dagsters_own(cli, home, videos, scripted):
    cli("run", videos, "--until", "raw_videos")
    with dg.DagsterInstance.from_config(str(home.dagster)) as usual:
        job = build_definitions(home).resolve_job_def("build_all")
        job.execute_in_process({"ops": {"build": {"config": {"until": "mcts_trees"}}}}, usual)

    def events(instance):
        with instance:
            runs = instance.get_runs()
            return [(run.job_name, run.status, instance.all_logs(run.run_id)) for run in runs]

    plain = events(dg.DagsterInstance.from_config(str(home.dagster)))
    assert events(open_instance(home)) == plain and len(plain) == 8
    assert all(status.value == "SUCCESS" and logs for _, status, logs in plain)


def test_a_check_that_fails_stops_the_run_with_one_line(cli, home, videos, scripted, monkeypatch):
    monkeypatch.setattr(
        "autocaption_dagster.pipeline.stages.pairs.curriculum",
        lambda pairs: curriculum(pairs)[::-1],
    )
    result = cli("run", videos)
    assert result.code == 1 and "Error: the check in_order failed" in result.err
    assert not Pipeline(home).store.heads("dpo_checkpoint")
