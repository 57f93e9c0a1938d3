import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import services
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.pipeline.watch import arrivals
from autocaption_dagster.storage import s3 as s3_module
from autocaption_dagster.store.manifest import INDEX
from support import column, contents

DERIVED = tables_until("preference_pairs")[1:]


@pytest.fixture
def on_s3(s3, videos, home, scripted, tmp_path):
    """Opens a pipeline whose videos and store are on S3, as one of several machines would."""
    for file in videos.iterdir():
        s3.put(f"videos/día 1/{file.name}", file.read_bytes())
    for ignored in ("videos/.trash/x.mp4", "videos/notes.txt", "videos-2/x.mp4"):
        s3.put(ignored, b"not for us")
    places = {name: f"{s3.address}/{name}" for name in ("videos", "store")}
    settings = home.settings().model_dump() | s3.settings | places
    return lambda machine="one", **more: Pipeline(tmp_path / machine, settings | more)


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    if request.param == "local":
        return Pipeline().storage.folder(str(tmp_path / "folder"))
    s3 = request.getfixturevalue("s3")
    return Pipeline(None, s3.settings).storage.folder(s3.address)


def test_a_folder_lists_reads_and_deletes(folder):
    for key in ("a/1", "a/b/2", "ab"):
        folder.write(key, key.encode())
    assert [item[:2] for item in folder.items("a/")] == [("a/1", 3), ("a/b/2", 5)]
    assert [item.key for item in folder.items("a/", deep=False)] == ["a/1"]
    assert folder.folders("") == ["a"] and folder.folders("none/") == []
    assert folder.fetch("a/b/2").read_bytes() == b"a/b/2" and not folder.fetch("none").exists()
    folder.delete("a/b/2")
    assert folder.read("a/b/2") is None and not folder.fetch("a/b/2").exists()


@pytest.mark.parametrize("old", [None, b"old"])
def test_of_many_swaps_at_once_one_wins(folder, old):
    if old:
        folder.write("key", old)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: folder.swap("key", old, bytes([n])), range(8)))
    assert won.count(True) == 1 and folder.read("key") == bytes([won.index(True)])


def test_a_lock_outlasts_its_lease_only_while_its_holder_lives(s3, monkeypatch):
    monkeypatch.setattr(s3_module, "LEASE_S", 3)
    folder = Pipeline(None, s3.settings).storage.folder(s3.address)
    folder.write("dead", b"a holder that was killed")
    with folder.lock("alive", "it"):
        assert folder.is_locked("dead")
        with folder.lock("dead", "it"):
            time.sleep(1)
            assert folder.is_locked("alive")
    assert not folder.is_locked("alive")


def test_tables_on_s3_equal_local_ones_and_another_machine_redoes_nothing(on_s3, run, scripted):
    local = contents(run(), DERIVED)
    on_s3().run(until="preference_pairs")
    scripted.calls.clear()
    other = on_s3("other")
    assert not other.status().stale("preference_pairs")
    other.run(until="preference_pairs")
    assert contents(other, DERIVED) == local and scripted.calls == []
    assert all(path.startswith("s3://") for path in column(other, "SELECT path FROM raw_videos"))


def test_a_video_on_s3_can_be_sent_to_a_training_process(on_s3, video):
    (pipeline := on_s3()).index()
    with pickle.loads(pickle.dumps(pipeline.video_finder()(video.id))).on_disk() as file:
        assert file.read_bytes() == video.path.read_bytes()


def test_new_replaced_and_removed_objects_are_noticed(on_s3, s3, another_video):
    def noticed():
        names = [request.name for request in arrivals(on_s3()).requests]
        on_s3().run(until="raw_videos")
        return "index" in names

    assert noticed() and not noticed()
    s3.put("videos/0 sorts first.mp4", another_video)
    assert noticed()
    s3.put("videos/0 sorts first.mp4", bytes(len(another_video)))
    assert noticed()
    s3.delete("videos/día 1/a.mp4")
    assert noticed()
    statuses = column(on_s3(), "SELECT status FROM raw_videos ORDER BY path")
    assert statuses == ["quarantined", "ok", "ok", "ok"]


def test_an_adapter_on_s3_reaches_another_machine(on_s3, tiny_model, tmp_path):
    tiny = {
        "thresholds": [0.8],
        "roles": on_s3().settings.roles.model_dump() | {"captioner": str(tiny_model)},
    }
    on_s3(**tiny).run(until="dpo_checkpoint")
    shutil.rmtree(tmp_path / "one")
    [path] = column(on_s3("other", **tiny), "SELECT path FROM dpo_checkpoint")
    assert (Path(path) / "adapter_model.safetensors").stat().st_size > 0


def test_a_run_that_lost_its_lock_cannot_commit_over_its_heir(on_s3):
    pipeline = on_s3()
    manifest, store = pipeline.index(), pipeline.store
    with store.building(INDEX, lambda: None), pytest.raises(UserError, match="another run"):
        store.folder.write("tables/video_index/all/current.json", b"the heir's")
        store.commit(manifest, [])
    assert store.folder.read("tables/video_index/all/current.json") == b"the heir's"


def test_a_list_on_s3_names_objects_beside_it_and_no_local_file(on_s3, s3, video):
    s3.put("videos/list.csv", f"path\ndía 1/a.mp4\n{video.path}\n".encode())
    pipeline = on_s3(videos=f"{s3.address}/videos/list.csv")
    pipeline.run(until="raw_videos")
    assert column(pipeline, "SELECT status FROM raw_videos ORDER BY 1") == ["ok", "quarantined"]


def test_the_command_reaches_s3_through_dagster(cli, home, s3, video):
    s3.put("a.mp4", video.path.read_bytes())
    settings = [f"s3.endpoint_url={s3.settings['s3']['endpoint_url']}", f"store={s3.address}/store"]
    options = [part for setting in settings for part in ("--set", setting)]
    assert cli("run", f"{s3.address}/", "--until", "raw_videos", *options).code == 0
    assert video.id in cli("query", "SELECT video_id FROM raw_videos", *options).out


@pytest.mark.parametrize("fault", ["bucket", "key", "server"])
def test_s3_out_of_reach_is_one_line_and_removes_nothing(s3, home, video, monkeypatch, fault):
    s3.put("a.mp4", video.path.read_bytes())
    Pipeline(home, s3.settings).run(s3.address, "raw_videos")
    settings = s3.settings
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    if fault == "bucket":
        home.settings_file.write_text('videos = "s3://no-such-bucket/x"')
    elif fault == "key":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    else:
        settings = {"s3": {"endpoint_url": f"http://127.0.0.1:{services.free_ports(1)[0]}"}}
    with pytest.raises(UserError, match=r"^cannot use s3://[^\n]+$"):
        Pipeline(home, settings).run(until="raw_videos")
    assert column(Pipeline(home), "SELECT status FROM raw_videos") == ["ok"]
