import json
import shutil
import struct
from itertools import count

import numpy as np
import pytest
from footage import write

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.pipeline.asset_checks import faults_in
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.split import split_of
from autocaption_dagster.store.manifest import INDEX, Manifest, Partition
from autocaption_dagster.store.tables.videos import FAMILY, MEASURED
from autocaption_dagster.video.frames import Rate
from autocaption_dagster.video.video import Video
from support import column, write_video


def files(pipeline, columns):
    rows = pipeline.query(f"SELECT parse_filename(path, true), {columns} FROM raw_videos").values()
    return {name: rest[0] if len(rest) == 1 else tuple(rest) for name, *rest in rows}


def copy_of(original, name, side, scale=1):
    """Mirrored and encoded again, with an id that would by itself put it on that side."""
    images = Video.from_file(original).frames(20, pixels=int(64 * 48 * scale**2)).images
    path = write(original.with_stem(name), [np.asarray(image)[:, ::-1] for image in images])
    data = path.read_bytes()
    for salt in count():
        path.write_bytes(data + struct.pack(">I4sI", 12, b"free", salt))
        if split_of(Video.from_file(path).id, 0.3) == side:
            return path


@pytest.fixture
def decoded(monkeypatch):
    names, frames = [], Video.frames

    def spy(video, which, *rest, **named):
        if isinstance(which, Rate):
            names.append(video.path.stem)
        return frames(video, which, *rest, **named)

    monkeypatch.setattr(Video, "frames", spy)
    return names


def test_a_late_copy_takes_its_familys_side_and_no_video_is_decoded_twice(run, videos, decoded):
    before = files(run("raw_videos"), "split, family")
    assert len({family for _, family in before.values()}) == 4
    copy_of(videos / "a.mp4", "a2", "test")
    copy_of(videos / "d.mp4", "d2", "train")
    (videos / "d.mp4").unlink()
    after = files(run("raw_videos"), "split, family")
    assert after["a2"][0] == "train" and after["a2"] == after["a"] and after["d2"][0] == "test"
    assert files(run("raw_videos", filters={"min_side": 8}), "split, family") == after
    assert sorted(decoded) == ["a", "a2", "b", "c", "d", "d2"]


def test_a_family_counts_once_in_an_interval(run, videos):
    copy_of(videos / "d.mp4", "d2", "test")
    pipeline = run("leaderboard", thresholds=[0.8])
    [(videos, note)] = pipeline.query(
        "SELECT videos, note FROM leaderboard WHERE category = 'overall'"
    ).values()
    assert videos == 2 and "with 1 independent video," in note


def overwrite_index(store, columns):
    head = store.manifest(INDEX)
    rows = [row | columns for row in store.rows(head)]
    with store.building(INDEX, lambda: None):
        store.commit(Manifest(**dict(head) | {"version": "", "content": str(columns)}), rows)


def test_a_home_that_leaks_moves_no_video_and_scores_none_that_leaked(
    run, cli, home, videos, scripted, tmp_path
):
    copy_of(videos / "a.mp4", "a2", "test")
    pipeline = run("leaderboard", near_copies=False)
    sides = files(pipeline, "video_id, split")
    assert column(pipeline, "SELECT count(DISTINCT video_id) FROM captions") == [2]
    overwrite_index(pipeline.store, dict.fromkeys([*FAMILY, *MEASURED]))  # As 0.4.0 left it.
    shutil.rmtree(pipeline.store.root / "signatures")
    with pytest.raises(UserError, match="materialize it first"):
        Pipeline(home).materialize(Partition("raw_videos", "batch-0001"))

    pipeline = run("leaderboard")
    assert not scripted.calls and files(pipeline, "video_id, split") == sides
    assert [name for name, leaked in files(pipeline, "leaked").items() if leaked] == ["a2"]
    for table in ("captions", "judgements"):
        assert column(pipeline, f"SELECT DISTINCT video_id FROM {table}") == [sides["d"][0]]
    pipeline = run(None, build={"dpo": False})
    assert column(pipeline, "SELECT count FROM benchmark_audit WHERE topic = 'leaks'") == [1, 1]
    (captions := tmp_path / "mine.csv").write_text("video,caption\na2.mp4,A dog.\nd.mp4,A dog.")
    assert json.loads(cli("evaluate", captions, "--format", "json").out)["videos"] == 1
    assert cli("export", "benchmark", tmp_path / "frozen").code == 0
    assert "a2.mp4" not in (tmp_path / "frozen" / "videos.jsonl").read_text()


def test_no_leak_fails_only_if_a_video_with_family_in_train_is_scored(run):
    pipeline = run(thresholds=[0.8])
    pairs = pipeline.store.manifest(Partition("preference_pairs", threshold=0.8))

    def fault(leaked):
        overwrite_index(
            pipeline.store, {"family": files(pipeline, "video_id")["d"], "leaked": leaked}
        )
        faults = faults_in(pairs, pipeline.status())
        return next(fault for check, fault in faults.items() if check.name == "no_leak")

    assert "share a family" in fault(leaked=False) and fault(leaked=True) is None


def test_only_the_best_copy_is_searched_if_a_setting_asks(run, videos):
    copy_of(videos / "a.mp4", "a2", "train", scale=0.75)
    pipeline = run("mcts_trees", filters={"best_copy": True})
    found = files(pipeline, "status, reason")
    assert found.pop("a2") == ("filtered", f"near-copy: {videos / 'a.mp4'} is a better one")
    assert set(found.values()) == {("ok", None)}
    assert column(pipeline, "SELECT count(DISTINCT video_id) FROM mcts_trees") == [4]
    (videos / "a.mp4").unlink()
    assert files(run("raw_videos", filters={"best_copy": True}), "status")["a2"] == "ok"


def test_junk_is_filtered_and_costs_no_call_but_a_still_scene_is_kept(run, videos, scripted):
    noise = np.random.default_rng(0).integers(4, 16, (10, 192, 256, 1), np.uint8).repeat(3, -1)
    speck = np.zeros((10, 96, 128, 3), np.uint8)
    speck[:, 40:44, 60:64] = 200
    write(videos / "lens cap.mp4", noise)
    write(videos / "blue.mp4", np.full((10, 48, 64, 3), (0, 0, 255), np.uint8))
    write(videos / "still.mp4", speck)
    write_video(videos / "tiny.mp4", 3, size=(16, 10))
    pipeline = run("mcts_trees")
    reasons = files(pipeline, "split_part(reason, ':', 1), status")
    assert {name: why for name, (why, status) in reasons.items() if status != "ok"} == {
        "lens cap": "blank",
        "blue": "blank",
        "tiny": "tiny",
    }
    kept = column(pipeline, "SELECT video_id FROM raw_videos WHERE status <> 'filtered'")
    assert scripted.videos_seen() == set(kept) and len(kept) == 5
    assert files(pipeline, "contrast, motion, width")["blue"] == (0, 0, 64)
    for batch in pipeline.store.manifests("raw_videos"):
        assert not any(faults_in(batch, pipeline.status()).values())

    filters = {"min_side": 0, "min_contrast": 0, "min_motion": 0.01}
    reasons = files(run("raw_videos", filters=filters), "split_part(reason, ':', 1)")
    assert (reasons["still"], reasons["blue"], reasons["tiny"]) == ("still", "still", None)


@pytest.mark.parametrize(
    "harm", [shutil.rmtree, lambda at: [f.write_text("x") for f in at.glob("*/*")]]
)
def test_lost_signatures_are_made_again(run, videos, harm):
    harm(run("raw_videos").store.root / "signatures")
    copy_of(videos / "d.mp4", "d2", "train")
    assert files(run("raw_videos"), "split")["d2"] == "test"


def test_a_video_that_could_not_be_decoded_joins_its_family_on_a_retry(
    run, home, videos, monkeypatch, decoded
):
    copy_of(videos / "a.mp4", "a2", "train")
    frames = Video.frames

    def slow(video, which, *rest, **named):
        if video.path.stem == "a2" or (video.path.stem == "b" and isinstance(which, Rate)):
            raise BadVideo("decoding took too long")
        return frames(video, which, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Video, "frames", slow)
        run("raw_videos")
    found = files(run("raw_videos"), "status")
    assert (found["a2"], found["b"]) == ("quarantined", "ok") and "a2" not in decoded
    (pipeline := Pipeline(home)).run(videos, "raw_videos", retry=True)
    found = files(pipeline, "status, family")
    assert found["a2"] == found["a"]


def test_a_turned_video_has_its_displayed_size_though_it_is_decoded_smaller(run, videos):
    write_video(videos / "upright.mp4", 3, times=[0, 100], size=(640, 360), rotation=90)
    assert files(run("raw_videos"), "width, height")["upright"] == (360, 640)
