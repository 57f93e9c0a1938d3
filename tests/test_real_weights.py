"""The whole chain on the `cpu` profile's own models, cut down to two frames and two dimensions."""

import pytest

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_to_build
from support import column, json_lines

SHORT = [
    "roles.captioner=smolvlm2-500m",
    "search.iterations=1",
    "reflection.dimensions=['detailed', 'camera']",
    "reflection.revisions=2",
    "thresholds=[0.8]",
]


@pytest.mark.real
def test_the_demo_learns_from_real_videos_and_never_pays_twice(cli, tmp_path):
    options = [f"--set={assignment}" for assignment in SHORT]
    first = cli("demo", *options)
    assert first.code == 0, first.err
    assert all(part in first.out for part in ("chosen (", "rejected (", "base: ", "dpo: ", "Next:"))

    pipeline = Pipeline()
    for table in tables_to_build(pipeline.settings, None):
        assert column(pipeline, f"SELECT count(*) FROM {table}") != [0], table
    assert column(pipeline, "SELECT count(*) FROM raw_videos WHERE split = 'test'") == [1]
    said = """SELECT string_agg(text) FROM benchmark JOIN raw_videos USING (video_id)
        WHERE path LIKE '%{}%'"""
    assert "building" in column(pipeline, said.format("skyscrapers"))[0]
    assert "building" not in column(pipeline, said.format("cockatoo"))[0]
    assert column(pipeline, "SELECT margin FROM dpo_checkpoint")[0] > 0.01

    spent = column(pipeline, "SELECT sum(calls) FROM model_calls")
    assert cli("demo", *options).out == first.out
    assert column(pipeline, "SELECT sum(calls) FROM model_calls") == spent

    clip = tmp_path / "home/videos/rabbit_stretches_outside_burrow.mp4"
    [line] = json_lines(cli("caption", clip, "--checkpoint", 0.8, *options).out)
    assert "rabbit" in line["caption"]
