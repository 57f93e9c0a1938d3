import shutil
import threading

import dagster as dg
import pytest

from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.lineage import lineages
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.plan import plan
from autocaption_dagster.pipeline.watch import arrivals
from support import column, json_lines, on_server

TWO = {"dataset": {"dimensions": ["short", "detailed"]}}
TUNED = {"dataset": {"checkpoint": 0.8}, "thresholds": [0.8]}
ON = {"build": {"dataset": True}, "watch": {"settle_s": 0}}


def follow_the_sensor(home, overrides):
    for _ in range(5):
        if not (tick := arrivals(pipeline := Pipeline(home, overrides))).requests:
            return tick.why_not
        for _, _, tables, batches, thresholds in tick.requests:
            if not tables:
                pipeline.index(wait=True)
            for partition in pipeline.due(tables, batches, thresholds, new_only=True):
                pipeline.materialize(partition)
    raise AssertionError("the sensor never rests")


def planned(home, overrides):
    work = plan(Pipeline(home, overrides), until="dataset_captions").work
    return {row["stage"]: (row["videos"], row["calls"]) for row in work}


def test_each_usable_video_gets_what_caption_would_write_with_no_search(
    run, cli, home, videos, scripted
):
    (videos / "bad.mp4").write_bytes(b"no video")
    shutil.copy(videos / "a.mp4", videos / "copy.mp4")
    run("raw_videos")
    assert planned(home, TWO) == {"dataset_captions": (4, 8)}
    together = []
    scripted.before_call = together.append
    pipeline = run("dataset_captions", **TWO)
    assert len(scripted.calls) == 8 and len(together) == 4  # One prefix for both dimensions.
    assert not pipeline.store.heads("mcts_trees") and not planned(home, TWO)
    assert set(column(pipeline, "SELECT model = models['captioner'] FROM dataset_captions")) == {1}

    shutil.rmtree(home.path / "cache")
    in_table = {request for *_, request in scripted.calls}
    for dimension in TWO["dataset"]["dimensions"]:
        scripted.calls.clear()
        [said] = json_lines(cli("caption", videos / "d.mp4", "--dimension", dimension).out)
        [(_, video, request)] = scripted.calls
        own = f"video_id = '{video}' AND dimension = '{dimension}'"
        assert request in in_table
        assert column(pipeline, f"SELECT caption FROM dataset_captions WHERE {own}") == [
            said["caption"]
        ]


def test_it_is_off_by_default(run):
    assert not run(None, build={"dpo": False, "ranking": False}).store.heads("dataset_captions")


def test_a_stopped_run_goes_on_from_its_finished_videos(run, home, scripted):
    def stop_at_the_third(video):
        if len(scripted.videos_seen()) == 2:
            raise UserError("stopped")

    scripted.before_call = stop_at_the_third
    with pytest.raises(UserError, match="stopped"):
        run("dataset_captions")
    done, scripted.before_call = scripted.videos_seen(), lambda video: None
    shutil.rmtree(home.path / "cache")
    pipeline = run("dataset_captions")
    assert len(scripted.calls) == 2 and not done & scripted.videos_seen()
    assert column(pipeline, "SELECT count(caption) FROM dataset_captions") == [4]


def test_a_dimension_of_ones_own_is_asked_and_its_edit_costs_only_its_own_calls(run, scripted):
    chosen = {"dataset": {"dimensions": ["short", "safety"]}}
    run("dataset_captions", **chosen, dimensions={"safety": {"prompt": "Any hazards?"}})
    run("dataset_captions", **chosen, dimensions={"safety": {"prompt": "Any helmets?"}})
    assert [request.prompt for *_, request in scripted.calls] == 4 * ["Any helmets?"]
    with pytest.raises(UserError, match="'safety' is not defined"):
        run("dataset_captions", **chosen)


def test_an_adapter_is_upstream_and_the_sensor_follows_it_and_new_videos(
    run, home, videos, another_video, scripted, trained
):
    settings = TUNED | ON | {"videos": str(videos)}
    assert "has no adapter yet" in follow_the_sensor(home, settings)
    assert planned(home, settings)["dataset_captions"] == (4, 4)
    pipeline = run("dataset_captions", **settings)
    [first] = column(pipeline, "SELECT DISTINCT model FROM dataset_captions")
    [path] = column(pipeline, "SELECT path FROM dpo_checkpoint")
    assert first.endswith(f"+{path.rpartition('/')[2]}")
    for lineage in lineages("dataset_captions", None, pipeline.store, pipeline.status()):
        assert "dpo_checkpoint [0.8]" in lineage["upstream"] and lineage["state"] == "up to date"
    graph = build_definitions(home, settings).resolve_asset_graph()
    assert dg.AssetKey("dpo_checkpoint") in graph.get(dg.AssetKey("dataset_captions")).parent_keys

    (videos / "e.mp4").write_bytes(another_video)
    assert follow_the_sensor(home, settings) == "Nothing is new."
    assert column(pipeline, "SELECT model FROM dataset_captions") == 5 * [first]
    assert planned(home, settings)["dataset_captions"][0] == 5  # A run would train first.
    version = pipeline.code_version("dataset_captions")
    run("dpo_checkpoint", **settings)
    assert follow_the_sensor(home, settings) == "Nothing is new."
    [second] = column(pipeline, "SELECT DISTINCT model FROM dataset_captions")
    assert second != first and pipeline.code_version("dataset_captions") == version


def test_dagster_materializes_it(cli, home, videos, scripted, trained):
    chosen = ("--set", "dataset.checkpoint=0.8", "--set", "thresholds=[0.8]")
    done = cli("run", videos, "--until", "dataset_captions", "--limit", 2, *chosen)
    assert done.code == 0 and "dataset_captions [batch-0001]: 2 rows" in done.err


def meet(server, count):
    """No request is answered until `count` are in flight."""
    barrier = threading.Barrier(count, timeout=20)

    def wait(request):
        barrier.wait()

    server.fault = wait


def test_concurrency_and_not_videos_in_flight_decides_how_many_are_asked(server, home, videos):
    meet(server, 4)
    settings = on_server(server, concurrency=4) | {"videos_in_flight": 1, "batch_size": 4}
    with Pipeline(home, settings) as pipeline:
        pipeline.run(videos, "dataset_captions")
    assert server.most_in_flight == len(server.received) == 4


def test_caption_takes_a_folder_and_a_prompt_and_writes_a_file_in_order(
    cli, server, home, videos, tmp_path
):
    home.settings_file.unlink()
    home.write_settings(on_server(server, concurrency=2))
    (videos / "bad.mp4").touch()
    meet(server, 2)
    done = cli("caption", videos, "--prompt", "Count the {{ dogs }}.", "--out", "new/out.jsonl")
    lines = json_lines((tmp_path / "new/out.jsonl").read_text())
    assert done.code == 1 and not done.out and "bad.mp4: the file is empty" in done.err
    assert [line["video"] for line in lines] == sorted(map(str, videos.iterdir()))
    assert [bool(line["caption"]) for line in lines] == [True, True, False, True, True]
    assert server.most_in_flight == 2
    asked = {request["messages"][0]["content"][-1]["text"] for request in server.received}
    assert asked == {"Count the {{ dogs }}."}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "videos/b.mp4"], "--out names a file for the captions"),
        (["--out", "videos"], "--out names a file for the captions"),
        (["--prompt", " "], "--prompt is empty"),
        (["--prompt", "Why?", "--dimension", "short"], "takes no --dimension"),
        (["home"], "home holds no videos"),
    ],
)
def test_caption_refuses_a_mistake_before_any_call(cli, home, video, scripted, arguments, message):
    done = cli("caption", video.path, *arguments)
    assert done.code == 1 and message in done.err and not scripted.calls
