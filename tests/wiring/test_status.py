"""Dagster's status of every partition is `lineage`'s."""

import shutil
from contextlib import suppress
from random import Random

import dagster as dg
import pytest
import tomlkit
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from autocaption_dagster.assets.partitions import key_of
from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.lineage import lineage
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES, tables_to_build
from support import write_video

WORDS = {"FRESH": "up to date", "STALE": "stale", "MISSING": "missing"}


class User:
    """Does things to a home. Each look at Dagster follows a reload of the definitions."""

    def __init__(self, home, videos, scripted, cli, random):
        self.home, self.videos, self.scripted = home, videos, scripted
        self.cli, self.random = cli, random
        self.settings = {
            "videos": str(videos),
            "batch_size": 3,
            "test_share": 0.3,
            "thresholds": [0.8],
            "build": {"dpo": False},
            "watch": {"settle_s": 0},
            "search": {"iterations": 2},
            "reflection": {"revisions": 1},
        }
        self.edit()

    def edit(self, **changes):
        self.settings |= changes
        self.home.settings_file.write_text(tomlkit.dumps(self.settings))

    def run(self):
        assert self.cli("run").code == 0

    def python_then_run(self):
        with Pipeline(self.home) as pipeline:
            pipeline.run()
        self.run()

    def backfill(self):
        pipeline = Pipeline(self.home)
        table = self.random.choice(tables_to_build(pipeline.settings, None))
        job = build_definitions(self.home).resolve_job_def(STAGES[table].job)
        with open_instance(self.home) as instance:
            for partition in pipeline.status().partitions(table):
                with suppress(dg.Failure):  # What it reads may be missing or stale.
                    job.execute_in_process(instance=instance, partition_key=key_of(partition))

    def sensor_ticks(self):
        definitions = build_definitions(self.home)
        sensor = definitions.resolve_sensor_def("new_videos")
        with open_instance(self.home) as instance:
            while isinstance(requests := sensor(dg.build_sensor_context(instance)), list):
                for request in requests:
                    definitions.resolve_job_def("catch_up").execute_in_process(
                        request.run_config, instance, tags=request.tags
                    )

    def change_a_setting(self):
        section, key = self.random.choice(
            [("search", "iterations"), ("reflection", "revisions"), ("audit", "videos")]
        )
        self.edit(**{section: {key: self.random.choice([1, 2, 3])}})

    def add_a_threshold(self):
        self.edit(thresholds=[0.8, self.random.choice([0.85, 0.9])])

    def fail(self):
        def dead(_):
            raise UserError("the server is dead")

        self.edit(seed=self.random.randrange(1000))
        self.scripted.before_call = dead
        assert self.cli("run").code == 1
        self.scripted.before_call = lambda _: None

    def add_a_video(self):
        write_video(self.videos / "new.mp4", 251)

    def statuses(self):
        """Each partition's in Dagster and in `lineage`, and those that Dagster has as failed."""
        pipeline, graph = Pipeline(self.home), build_definitions(self.home).resolve_asset_graph()
        status, shown, true, failed = pipeline.status(), {}, {}, set()
        with open_instance(self.home) as instance:
            resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
            for table in ["video_index", *tables_to_build(pipeline.settings, None)]:
                node = graph.get(dg.AssetKey(table))
                for partition in status.partitions(table):
                    key = key_of(partition)
                    shown[partition] = WORDS[resolver.get_status(node.key, key).value]
                    true[partition] = lineage(partition, pipeline.store, status)["state"]
                    runs = key and instance.get_status_by_partition(
                        node.key, [key], node.partitions_def
                    )
                    if runs and runs[key] and runs[key].value == "FAILED":
                        failed.add(partition)
        return shown, true, failed


@pytest.fixture
def user(request, home, videos, scripted, cli):
    return User(home, videos, scripted, cli, Random(getattr(request, "param", 0)))


@pytest.mark.parametrize("user", range(3), indirect=True)
def test_after_any_sequence_dagster_and_lineage_agree(user):
    steps = [user.run, user.python_then_run, user.backfill, user.sensor_ticks]
    steps += [user.change_a_setting, user.add_a_threshold, user.fail]
    played = []
    for step in [*user.random.sample(2 * steps, 10), user.run]:
        step()
        played.append(step.__name__)
        shown, true, failed = user.statuses()
        assert shown == true, played
    assert set(true.values()) == {"up to date"} and not failed


@pytest.mark.parametrize("then", ["run", "sensor_ticks"])
def test_a_new_video_unsyncs_no_other_batch(user, then):
    user.run()
    user.add_a_video()
    getattr(user, then)()
    shown, true, _ = user.statuses()
    assert shown == true
    with open_instance(user.home) as instance:
        first = dg.AssetRecordsFilter(dg.AssetKey("raw_videos"), ["batch-0001"])
        assert len(instance.fetch_materializations(first, 9).records) == 1


def test_the_index_alone_unsyncs_the_batches_until_a_run(user):
    user.run()
    user.add_a_video()
    assert user.cli("run", "--until", "video_index").code == 0
    shown, _, _ = user.statuses()
    assert {state for each, state in shown.items() if each.table == "raw_videos"} == {"stale"}
    user.run()
    assert set(user.statuses()[0].values()) == {"up to date"}


def test_a_run_shows_dagster_a_home_that_it_has_forgotten_and_calls_no_model(user, scripted):
    user.run()
    shutil.rmtree(user.home.dagster)
    shutil.rmtree(user.home.path / "cache")
    scripted.calls.clear()
    user.run()
    assert set(user.statuses()[0].values()) == {"up to date"} and not scripted.calls


def test_a_failed_partition_that_is_up_to_date_is_cleared_by_a_run(user):
    user.run()
    job = build_definitions(user.home).resolve_job_def("search_batch")
    config = {"resources": {"method": {"config": {"search": {"alpha": 7}}}}}
    with open_instance(user.home) as instance:
        job.execute_in_process(config, instance, "batch-0001", raise_on_error=False)
    assert len(user.statuses()[2]) == 3
    user.run()
    shown, true, failed = user.statuses()
    assert shown == true and not failed


def test_a_run_follows_the_file_as_it_is_at_launch(user):
    job = build_definitions(user.home).resolve_job_def("build_all")
    user.edit(search={"iterations": 1}, thresholds=[0.7], build={"dpo": False, "sft": False})
    with open_instance(user.home) as instance:
        job.execute_in_process(instance=instance)
    shown, true, _ = user.statuses()
    assert shown == true and set(true.values()) == {"up to date"}
