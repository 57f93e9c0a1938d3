"""The real UI and daemon, driven by headless Chromium."""

import re

import dagster as dg
import pytest
from playwright.sync_api import expect

import services
from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.pipeline.pipeline import Pipeline
from start import PROGRAM
from support import column, wait_until


@pytest.fixture
def ui(home, videos, calls_elsewhere, tmp_path):
    [port] = services.free_ports(1)
    command = [
        PROGRAM,
        "ui",
        "--port",
        port,
        videos,
        "--set",
        "build.dpo=false",
    ]
    with services.running(command, tmp_path / "ui.log", lambda: services.listening(port)):
        yield f"http://{services.HOST}:{port}"


def wait_for_materialization(home, table, partitions=None):
    """Dagster's pages do not all refresh by themselves."""
    wanted = dg.AssetRecordsFilter(dg.AssetKey(table), partitions)
    with open_instance(home) as instance:
        wait_until(lambda: instance.fetch_materializations(wanted, 1).records)


def test_the_ui_alone_builds_a_partition_and_then_everything(page, ui, home):
    wait_for_materialization(home, "video_index")

    page.goto(f"{ui}/assets/raw_videos?view=partitions&partition=batch-0002")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name=re.compile("Launch")).click()
    wait_for_materialization(home, "raw_videos", ["batch-0002"])
    names = "SELECT parse_filename(path) FROM raw_videos WHERE batch = 'batch-0002'"
    assert column(Pipeline(), names) == ["d.mp4"]

    page.goto(f"{ui}/locations/autocaption_dagster.definitions/jobs/build_all/playground")
    page.get_by_role("button", name="Launch Run").click()
    wait_for_materialization(home, "leaderboard", ["0.9"])
    page.goto(f"{ui}/assets/preference_pairs?view=partitions&partition=0.8")
    for entry in ("preview", "upstream", "drops"):
        expect(page.get_by_text(entry, exact=True)).to_be_visible()
