"""Files that were cut short, lost, emptied or changed in one bit."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.pipeline.watch import arrivals
from autocaption_dagster.store.manifest import Partition
from support import column, contents

CHAIN = ["video_index", *tables_until("preference_pairs")]
RANKING = {"build": {"dpo": False}}
TREES = Partition("mcts_trees", "batch-0001")


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


HARMS = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "lost": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "flipped": lambda file: file.write_bytes(flipped(file.read_bytes())),
}
each_harm = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)


def files_of(store, head):
    table = store.root / store.key(head)
    return {
        "table": table,
        "version": table.with_suffix(".json"),
        "current": table.with_name("current.json"),
    }


def assert_one_line(result, file):
    assert result.code == 1, result
    [line] = result.err.splitlines()
    assert str(file) in line
    return line


@each_harm
@pytest.mark.parametrize("kind", ["table", "version", "current"])
def test_a_run_rebuilds_every_table_and_pays_nothing(built, run, scripted, harm, kind):
    tables = [*CHAIN, "captions", "judgements", "leaderboard", "benchmark_audit"]
    pipeline = built(None, **RANKING)
    whole, store = contents(pipeline, tables), pipeline.store
    files = [files_of(store, head)[kind] for table in tables for head in store.heads(table)]
    for file in files:
        harm(file)
    assert contents(run(None, **RANKING), tables) == whole and scripted.calls == []
    assert all(file.stat().st_size for file in files)
    assert not any(map(Pipeline(None, RANKING).status().stale, tables))


@each_harm
@pytest.mark.parametrize("kind", ["table", "current"])
def test_each_command_names_the_file_and_run_says_that_it_rebuilds(
    built, cli, tmp_path, harm, kind
):
    store = built().store
    file = files_of(store, store.head(Partition("benchmark", "batch-0002", 0.8)))[kind]
    harm(file)
    (tmp_path / "c.csv").write_text("video,caption\nd.mp4,A dog.")
    for command in (
        *(["query", "FROM benchmark"], ["export", "benchmark", "out"], ["evaluate", "c.csv"]),
        *(["report"], ["lineage", "benchmark"], ["plan"], ["prune"]),
    ):
        assert "`autocaption run` rebuilds it" in assert_one_line(cli(*command), file)
    assert cli("query", "FROM raw_videos").code == 0
    tick = arrivals(Pipeline())
    assert not tick.requests and str(file) in tick.why_not
    rebuilt = cli("run", "--until", "benchmark")
    assert f"{file} is" in rebuilt.err and "rebuilding benchmark [batch-0002, 0.8]" in rebuilt.err
    assert cli("export", "benchmark", "out").code == 0


def test_a_run_with_nothing_to_do_reads_no_table_but_the_index(run, monkeypatch):
    run()
    run()
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: read.append(file) or read_bytes(file))
    run()
    assert {file.parts[-3] for file in read if file.suffix == ".parquet"} == {"video_index"}


def test_a_change_that_leaves_no_trace_in_the_stamp_is_rebuilt_once_it_is_met(run, monkeypatch):
    monkeypatch.setattr("autocaption_dagster.storage.local.stamp_of", lambda stat: "same")
    run("mcts_trees")
    pipeline = run("mcts_trees")
    whole = contents(pipeline, ["mcts_trees"])
    HARMS["flipped"](files_of(pipeline.store, pipeline.store.head(TREES))["table"])
    with pytest.raises(UserError, match="is damaged"):
        pipeline.query("FROM mcts_trees")
    assert contents(run("mcts_trees"), ["mcts_trees"]) == whole


@pytest.mark.parametrize("kind", ["table", "current", "folder"])
def test_videos_keep_their_batches_when_the_index_is_lost(run, videos, another_video, kind):
    run("raw_videos")
    (videos / "0.mp4").write_bytes(another_video)
    (videos / "a.mp4").unlink()
    pipeline = run("raw_videos")
    sql, store = "SELECT (video_id, batch, split) FROM video_index ORDER BY 1", pipeline.store
    before, files = column(pipeline, sql), files_of(store, store.heads("video_index")[0])
    if kind == "folder":
        shutil.rmtree(files["table"].parent)
    else:
        HARMS["cut"](files[kind])
    assert column(run("raw_videos"), sql) == before


@each_harm
@pytest.mark.parametrize("kind", ["table", "version"])
def test_a_damaged_older_version_is_not_used(built, run, cli, scripted, harm, kind):
    pipeline = built()
    whole, old = contents(pipeline, CHAIN), pipeline.store.head(TREES)
    run(seed=1)
    harm(files_of(pipeline.store, old)[kind])
    assert cli("plan", "--until", "mcts_trees").code == cli("prune", "--dry-run").code == 0
    assert contents(run(), CHAIN) == whole and scripted.calls == []


def test_the_loss_of_an_old_manifest_that_fed_a_table_stops_no_later_run(
    run, videos, another_video
):
    store = run("raw_videos").store
    first = files_of(store, store.heads("video_index")[0])["version"]
    (videos / "e.mp4").write_bytes(another_video)
    run("raw_videos")
    HARMS["cut"](first)
    store = run().store
    assert all(all(store.ancestors(head).values()) for head in store.heads("preference_pairs"))


def test_a_rebuild_does_not_bring_back_a_failure_that_a_retry_put_right(run, scripted, video):
    def fail_on_one(seen):
        if seen == video:
            raise BadVideo("the disk hiccupped")

    scripted.before_call = fail_on_one
    run("mcts_trees")
    scripted.before_call = lambda _: None
    with Pipeline() as pipeline:
        pipeline.run(until="mcts_trees", retry=True)
    HARMS["lost"](files_of(pipeline.store, pipeline.store.head(TREES))["table"])
    assert video.id in column(run("mcts_trees"), "SELECT video_id FROM mcts_trees")


def test_a_lost_index_is_never_taken_for_an_empty_one(run):
    store = run("raw_videos").store
    files_of(store, store.heads("video_index")[0])["current"].unlink()
    with pytest.raises(UserError, match=r"current\.json is missing"):
        Pipeline().index()


def test_a_table_that_the_run_would_not_build_is_named_with_its_remedy(built, cli):
    store = built("benchmark").store
    HARMS["cut"](files_of(store, store.head(Partition("benchmark", "batch-0001", 0.9)))["table"])
    said = cli("run", "--until", "benchmark", "--set", "thresholds=[0.8]").err
    assert "`autocaption run --until benchmark --set 'thresholds=[0.9]'` rebuilds it" in said


@pytest.mark.parametrize("kind", ["table", "current"])
@pytest.mark.parametrize("table", ["captions", "judgements"])
def test_damaged_scoring_at_a_threshold_off_the_list_stops_no_run(built, run, table, kind):
    store = built(None, **RANKING).store
    HARMS["cut"](files_of(store, store.head(Partition(table, threshold=0.9)))[kind])
    pipeline = run(None, thresholds=[0.8], seed=1, **RANKING)
    assert not pipeline.status().pending(Partition("leaderboard", threshold=0.8))


@pytest.mark.parametrize("harm", ["cut", "emptied", "flipped"])
def test_a_damaged_work_file_is_done_again(run, scripted, videos, home, harm):
    def stop_at_the_second(video):
        if video and len(scripted.videos_seen() | {video.id}) > 1:
            raise UserError("stopped")

    scripted.before_call = stop_at_the_second
    with pytest.raises(UserError, match="stopped"):
        run("mcts_trees")
    scripted.before_call = lambda _: None
    [work] = home.path.glob("store/tables/mcts_trees/*/work/*.json")
    HARMS[harm](work)
    resumed = contents(run("mcts_trees"), ["mcts_trees"])
    shutil.rmtree(home.path / "store")
    assert contents(run("mcts_trees"), ["mcts_trees"]) == resumed


@pytest.fixture
def reviewed(built, cli, home, tmp_path):
    """The file that holds the rejection of one point, and that point."""
    point = column(built("benchmark"), "SELECT key_point_id FROM benchmark")[0]
    (tmp_path / "r.csv").write_text(f"key_point_id,verdict\n{point},reject")
    assert cli("review", "r.csv").code == 0
    [file] = home.path.glob("store/reviews/*.parquet")
    return file, point


@each_harm
def test_reviews_outlive_the_damage_of_their_file(reviewed, cli, harm):
    file, point = reviewed
    written = file.read_bytes()
    harm(file)
    read = cli("query", "SELECT key_point_id FROM reviews")
    assert point in read.out and str(file) in read.err
    assert str(file) in cli("run", "--until", "benchmark").err and file.read_bytes() == written
    assert point not in column(Pipeline(), "SELECT key_point_id FROM benchmark")


@pytest.mark.parametrize("harm", ["cut", "emptied"])
def test_reviews_with_no_whole_copy_stop_the_run_and_stay(reviewed, cli, home, harm):
    file, _ = reviewed
    shutil.rmtree(home.path / "store/copies", ignore_errors=True)
    HARMS[harm](file)
    damaged = file.read_bytes()
    assert "restore it from a backup" in assert_one_line(cli("query", "FROM reviews"), file)
    result = cli("run", "--until", "benchmark")
    assert result.code == 1 and str(file) in result.err.splitlines()[-1]
    assert file.read_bytes() == damaged


def test_a_damaged_record_of_spending_is_restored(built, run, home):
    spent = contents(built("mcts_trees"), ["model_calls"])
    [file] = home.path.glob("store/model_calls/*.parquet")
    HARMS["flipped"](file)
    assert contents(run("mcts_trees"), ["model_calls"]) == spent
    assert len(list(home.path.glob(f"store/damaged/*/model_calls/{file.name}"))) == 1


@pytest.mark.parametrize("text", ['{"form', "[]", '{"format": "one"}'])
def test_a_damaged_format_file_is_written_again(run, home, text):
    run("raw_videos")
    (file := home.path / "store/format.json").write_text(text)
    assert len(column(Pipeline(), "SELECT path FROM raw_videos")) == 4
    run("raw_videos")
    assert file.read_text() == '{"format": 1}'


@pytest.mark.parametrize("text", ['{"a', "", "[1]"])
def test_damaged_pins_are_named_and_never_replaced(built, cli, home, text):
    built("mcts_trees")
    (file := home.path / "pins.json").write_text(text)
    for command in (["query", "FROM mcts_trees"], ["plan"]):
        assert "delete it to pin" in assert_one_line(cli(*command), file)
    assert cli("run").code == 1 and file.read_text() == text


@pytest.mark.parametrize("harm", ["header", "cut", "reply"])
def test_a_damaged_reply_cache_is_one_line(built, cli, home, harm):
    built("mcts_trees")
    shutil.rmtree(home.path / "store")
    file = home.path / "cache/replies.sqlite"
    if harm == "reply":
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE replies SET reply = replace(reply, 'dog', 'fog')")
    elif harm == "cut":
        HARMS["cut"](file)
    else:
        file.write_bytes(b"not a database" * 100)
    result = cli("run", "--until", "mcts_trees")
    assert result.code == 1 and "Traceback" not in result.err
    assert result.err.splitlines()[-1].startswith(f"Error: {file} is damaged; restore it, or move")


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("adapter_model.safetensors", "flipped"),
        ("adapter_config.json", "lost"),
        ("autocaption.json", "cut"),
    ],
)
def test_a_damaged_adapter_is_named_and_trained_again(
    built, run, cli, video, tiny_model, name, harm
):
    tiny = {"thresholds": [0.8], "roles": {"captioner": str(tiny_model)}}
    [path] = column(built("dpo_checkpoint", **tiny), "SELECT path FROM dpo_checkpoint")
    weights = (Path(path) / "adapter_model.safetensors").read_bytes()
    HARMS[harm](file := Path(path) / name)
    for command in (
        ["query", "FROM dpo_checkpoint"],
        ["export", "merged", "out"],
        ["caption", video.path, "--checkpoint", "0.8"],
    ):
        assert "trains it again" in assert_one_line(cli(*command), file)
    assert column(run("dpo_checkpoint", **tiny), "SELECT path FROM dpo_checkpoint") == [path]
    assert (Path(path) / "adapter_model.safetensors").read_bytes() == weights


@pytest.mark.parametrize("harm", ["cut", "emptied", "flipped"])
def test_a_damaged_encoding_of_a_video_is_made_again(tmp_path, harm):
    import torch

    from autocaption_dagster.models.local.features import FeatureCache

    cache, features = FeatureCache(tmp_path, 1e9), {"video": torch.arange(1000.0)}
    cache.get("video", "key", lambda: features)
    HARMS[harm](tmp_path / "key.safetensors")
    assert cache.get("video", "key", lambda: features)["video"].equal(features["video"])
    assert cache.get("video", "key", dict)["video"].equal(features["video"])


def test_a_damaged_strip_is_made_again(run, cli, home, video):
    run("raw_videos")
    whole = home.strip(video.id).read_bytes()
    HARMS["cut"](home.strip(video.id))
    frames = Path(cli("report").out.strip()).with_name("frames")
    assert (frames / f"{video.id}.jpg").read_bytes() == whole


@pytest.mark.parametrize("harm", ["cut", "lost", "emptied"])
def test_a_file_with_no_checksum_is_checked_too(cli, tmp_path, harm):
    store = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "home/store")
    assert cli("lineage", "benchmark", "--threshold", "0.8").code == 0
    [file] = store.glob("tables/benchmark/*/*.parquet")
    HARMS[harm](file)
    assert_one_line(cli("query", "FROM benchmark"), file)


def test_on_s3_a_damaged_copy_is_fetched_again_and_a_damaged_object_rebuilt(run, s3, scripted):
    settings = s3.settings | {"store": s3.address}
    run("mcts_trees", **settings)
    pipeline = run("mcts_trees", **settings)
    whole, head = contents(pipeline, ["mcts_trees"]), pipeline.store.head(TREES)
    copies = files_of(pipeline.store, head)
    data = copies["table"].read_bytes()
    HARMS["flipped"](copies["table"])
    os.truncate(copies["version"], 10)
    assert contents(Pipeline(None, settings), ["mcts_trees"]) == whole
    assert Pipeline(None, settings).status().manifest(TREES).videos

    s3.put(pipeline.store.key(head), flipped(data))
    run("mcts_trees", **settings)
    assert pipeline.store.folder.read(pipeline.store.key(head)) == data and scripted.calls == []
