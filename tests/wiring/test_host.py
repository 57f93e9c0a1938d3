"""The example of a host's code location."""

import runpy
import shutil
from pathlib import Path

import dagster as dg
import pytest

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.home import Home
from autocaption_dagster.models.loader import Loader
from autocaption_dagster.pipeline.pipeline import Pipeline
from support import column

EXAMPLE = Path(__file__).parents[2] / "examples" / "host" / "definitions.py"
UNSCRIPTED = Loader.model


@pytest.fixture
def host(tmp_path, videos, scripted, monkeypatch):
    few = shutil.copytree(videos, tmp_path / "few", ignore=shutil.ignore_patterns("[cd].mp4"))
    small = {"search": {"iterations": 2}, "build": {"dpo": False}, "batch_size": 3}
    for name, source in {"pets": videos, "sport": few}.items():
        Home.at(tmp_path / name).write_settings(small | {"videos": str(source), "test_share": 0.3})
    monkeypatch.setattr(Loader, "model", UNSCRIPTED)  # So that it can start the host's own.
    monkeypatch.setattr(Loader, "_in_process", lambda *_: scripted)
    monkeypatch.setenv("HOMES", str(tmp_path))
    return runpy.run_path(str(EXAMPLE))["defs"]()


def test_two_homes_a_check_an_asset_and_a_model_of_the_hosts_work_together(host, tmp_path):
    dg.Definitions.validate_loadable(host)
    assert host.executor is dg.multiprocess_executor
    with dg.DagsterInstance.ephemeral() as instance:
        for name in ("pets", "sport"):
            host.resolve_job_def(f"{name}_build_all").execute_in_process(instance=instance)
        assert instance.get_dynamic_partitions("pets_batch") == ["batch-0001", "batch-0002"]
        assert instance.get_dynamic_partitions("sport_batch") == ["batch-0001"]

        check = dg.AssetCheckKey(dg.AssetKey(["pets", "benchmark"]), "has_actions")
        history = instance.event_log_storage.get_asset_check_execution_history(check, 99)
        found = sorted(record.evaluation.metadata["actions"].value for record in history)
        pets = Pipeline(tmp_path / "pets")
        each = (
            "SELECT count(*) FILTER (category = 'action') FROM benchmark GROUP BY batch, threshold"
        )
        assert found == sorted(column(pets, each)) and len(found) == 4

        job = host.resolve_implicit_global_asset_job_def()
        result = job.execute_in_process(
            instance=instance, asset_selection=[dg.AssetKey("pet_categories")]
        )
    counted = sum(row["count_all"] for row in result.output_for_node("pet_categories"))
    assert [counted] == column(pets, "SELECT count(*) FROM benchmark")
    ours = "SELECT DISTINCT weights, caption[:15] FROM captions WHERE model = 'light-meter'"
    assert list(pets.query(ours).values()) == [("light-meter@1", "The lighting is")]


def test_a_prefix_keeps_clear_of_a_hosts_resources_and_imposes_no_executor(home):
    ours = build_definitions(home, key_prefix="pets")
    merged = dg.Definitions.merge(ours, dg.Definitions(resources={"store": object()}))
    dg.Definitions.validate_loadable(merged)
    names = [each.name for each in (*ours.jobs, *ours.sensors, *ours.schedules)]
    assert all(name.startswith("pets_") for name in [*names, *ours.resources])
    assert merged.executor is None


def test_a_partitioned_asset_gets_its_own_partition_of_a_table(run, home):
    pipeline, ours = run("benchmark"), build_definitions(home)
    partitions = ours.resolve_asset_graph().get(dg.AssetKey("benchmark")).partitions_def

    @dg.asset(partitions_def=partitions)
    def mine(benchmark):
        return benchmark["text"].to_pylist()

    job = dg.Definitions.merge(ours, dg.Definitions([mine])).resolve_implicit_global_asset_job_def()
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("batch", ["batch-0002"])
        result = job.execute_in_process(
            instance=instance, asset_selection=[mine.key], partition_key="batch-0002|0.9"
        )
    own = "SELECT text FROM benchmark WHERE batch = 'batch-0002' AND threshold = 0.9"
    assert result.output_for_node("mine") == column(pipeline, own)


def test_a_custom_model_with_nothing_to_run_it_is_named(home, videos, cli):
    custom = ["models.mine={name='mine', backend='custom'}", "roles.captioner=mine"]
    result = cli("caption", videos / "a.mp4", *(f"--set={each}" for each in custom))
    assert result.code == 1 and "mine has the custom backend" in result.err


def test_a_hosts_blocking_check_stops_build_all(run, home):
    run("raw_videos")

    @dg.asset_check(asset="mcts_trees", blocking=True)
    def never():
        return dg.AssetCheckResult(passed=False)

    merged = dg.Definitions.merge(build_definitions(home), dg.Definitions(asset_checks=[never]))
    with pytest.raises(dg.Failure, match=r"(?s)mcts_trees \[batch-0001\].*never"):
        merged.resolve_job_def("build_all").execute_in_process()
    assert not Pipeline(home).store.heads("verified_key_points")
