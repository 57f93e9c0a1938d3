from itertools import pairwise

import dagster as dg
import pytest

from autocaption_dagster.assets.partitions import key_of, register
from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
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
        register(instance, pipeline)
        for partition in (p for table in TABLES for p in status.partitions(table)):
            found = graph.get_parents_partitions(dg.AssetKey(partition.table), key_of(partition))
            read = [*status.sources(partition), *status.sources(partition, optional=True)]
            assert not found.required_but_nonexistent_parents_partitions
            assert found.parent_partitions == {
                (dg.AssetKey(source.table), key_of(source)) for source in read
            }


def test_a_new_home_has_a_batch_to_backfill(home):
    with open_instance(home) as instance:
        register(instance, Pipeline(home))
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
        assert instance.get_dynamic_partitions("threshold") == ["0.85"]
        assert "batch-0001|0.85" in instance.get_materialized_partitions(dg.AssetKey("benchmark"))


def test_a_launchpad_value_out_of_range_fails_with_its_name(home):
    with open_instance(home) as instance, pytest.raises(dg.DagsterError) as raised:
        launch(home, "index_videos", instance, source={"test_share": 2})
    assert "test_share = 2" in str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("job", "name"), [("search_batch", "batch"), ("train_threshold", "threshold")]
)
def test_a_partition_key_typed_in_the_ui_is_checked(home, job, name):
    with open_instance(home) as instance, pytest.raises(dg.Failure, match=f"is not a {name}"):
        instance.add_dynamic_partitions(name, ["../../x"])
        launch(home, job, instance, "../../x")
