"""The real daemon, and real Celery workers on Redis, PostgreSQL and SeaweedFS."""

import os
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import dagster as dg
import pytest
from dagster_graphql import DagsterGraphQLClient

import services
import start
from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.video.video import Video
from support import column, contents, wait_until, write_video

CHAIN = tables_until("preference_pairs")
SUCCESS, LOCATION = dg.DagsterRunStatus.SUCCESS, "autocaption_dagster.definitions"
QUICK = {"watch": {"interval_s": 3, "settle_s": 1.0}}
BACKFILL = """mutation($asked: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $asked) { __typename ... on Error { message } }
}"""


def test_a_dropped_video_reaches_the_pairs_with_nobodys_help(
    run, home, videos, another_video, calls_elsewhere, tmp_path
):
    run()
    shutil.rmtree(home.path / "cache")
    [port] = services.free_ports(1)
    quick = ["--set", "watch.interval_s=3", "--set", "watch.settle_s=1"]
    with services.running(
        [start.PROGRAM, "ui", "--watch", "--port", port, *quick], tmp_path / "log"
    ):
        shutil.copy(videos / "a.mp4", videos / "copy.mp4")
        (videos / "b.mp4").rename(videos / "z.mp4")
        (videos / "e.mp4").write_bytes(another_video)
        new = Video.from_file(videos / "e.mp4").id
        sql = f"SELECT DISTINCT threshold FROM preference_pairs WHERE video_id = '{new}'"
        wait_until(lambda: len(column(Pipeline(home), sql)) == 2)
    assert {call["video"] for call in calls_elsewhere()} - {None} == {new}


@pytest.fixture
def open_home():
    """PostgreSQL may run as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, mock.patch.dict(os.environ):
        Path(folder).chmod(0o755)
        yield Home.at(folder)


@pytest.mark.skipif(
    not all(map(shutil.which, ("weed", "redis-server", "initdb"))),
    reason="needs SeaweedFS, Redis and PostgreSQL on the PATH",
)
def test_two_workers_share_a_backfill_and_one_may_be_killed(
    open_home, tmp_path, scripted, calls_elsewhere, monkeypatch
):
    home, videos = open_home, tmp_path / "many"
    for shade in range(6):
        write_video(videos / f"{shade}.mp4", shade * 40)
    (slow := tmp_path / "slow").touch()  # Until a worker has been caught midway.
    monkeypatch.setenv("SCRIPTED_SLOW_WHILE", str(slow))
    settings = QUICK | {"batch_size": 3, "thresholds": [0.8], "search": {"iterations": 3}}
    port, s3_port = services.free_ports(2)
    with (
        start.deployment(home, videos, port, s3_port, settings) as workers,
        open_instance(home) as instance,
    ):
        client = DagsterGraphQLClient(services.HOST, port)

        def finished(job):
            return len(instance.get_runs(dg.RunsFilter(job_name=job, statuses=[SUCCESS])))

        def backfill(job, keys):
            where = {"repositoryName": "__repository__", "repositoryLocationName": LOCATION}
            selector = {"partitionSetName": f"{job}_partition_set", "repositorySelector": where}
            asked = {"selector": selector, "partitionNames": keys}
            reply = client._execute(BACKFILL, {"asked": asked})["launchPartitionBackfill"]
            assert reply == {"__typename": "LaunchBackfillSuccess"}

        client.submit_job_execution("index_videos")
        wait_until(lambda: finished("index_videos"))
        backfill("search_batch", ["batch-0001", "batch-0002"])

        def both_are_midway():
            seen = Counter(
                pair[0] for pair in {(c["process"], c["video"]) for c in calls_elsewhere()}
            )
            return len(seen) == 2 and next((pid for pid, n in seen.items() if n == 2), None)

        victim = wait_until(both_are_midway)
        assert victim in [worker.pid for worker in workers[:2]]
        os.killpg(victim, signal.SIGKILL)
        slow.unlink()
        wait_until(lambda: finished("search_batch") == 2)
        assert len(instance.get_runs(dg.RunsFilter(job_name="search_batch"))) == 3

        config = {"ops": {"build": {"config": {"until": "preference_pairs"}}}}
        client.submit_job_execution("build_all", run_config=config)
        wait_until(lambda: finished("build_all"))
        assert calls_elsewhere()[-1]["process"] == workers[2].pid  # The training queue's.

        alone = Pipeline(tmp_path / "alone", home.settings().model_dump() | {"store": "store"})
        alone.run(home.settings().videos, "preference_pairs")
        shared = contents(Pipeline(home), CHAIN)
        assert shared == contents(alone, CHAIN) and shared["preference_pairs"]
