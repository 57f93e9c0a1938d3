import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline import index
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.split import split_of
from support import column


def files(pipeline, columns):
    rows = pipeline.query(f"SELECT parse_filename(path), {columns} FROM raw_videos").values()
    return {name: rest[0] if len(rest) == 1 else tuple(rest) for name, *rest in rows}


def test_each_file_gets_a_status_and_a_bad_one_stops_nothing(run, videos):
    shutil.copy(videos / "a.mp4", videos / "copy of a.mp4")
    (videos / "broken.mp4").write_text("not a video")
    (videos / "link.mp4").symlink_to("nowhere")
    os.mkfifo(videos / "pipe.mp4")
    pipeline = run("mcts_trees")
    found = files(pipeline, "status, reason")
    assert [name for name, (status, _) in found.items() if status == "ok"] == sorted(
        ["a.mp4", "b.mp4", "c.mp4", "d.mp4"], key=list(found).index
    )
    assert found["copy of a.mp4"] == ("duplicate", f"same bytes as {videos / 'a.mp4'}")
    for name, cause in [
        ("broken", "not a readable"),
        ("link", "No such file"),
        ("pipe", "regular"),
    ]:
        assert found[f"{name}.mp4"][0] == "quarantined" and cause in found[f"{name}.mp4"][1]
    assert files(pipeline, "duration_s, width, height")["a.mp4"] == (2, 64, 48)
    assert column(pipeline, "SELECT count(DISTINCT video_id) FROM mcts_trees") == [4]


def test_a_video_keeps_its_batch_and_new_ones_fill_the_last(run, videos, another_video):
    before = files(run("raw_videos"), "batch")
    assert before == {f"{name}.mp4": f"batch-000{1 + (name == 'd')}" for name in "abcd"}
    (videos / "a.mp4").rename(videos.parent / "a.mp4")
    (videos / "0.mp4").write_bytes(another_video)
    assert "a.mp4" not in files(run("raw_videos"), "batch")
    (videos.parent / "a.mp4").rename(videos / "a.mp4")
    assert files(run("raw_videos", batch_size=1), "batch") == before | {"0.mp4": "batch-0002"}


def test_only_changed_files_are_hashed_even_if_their_time_is_kept(run, videos, monkeypatch):
    run("raw_videos")
    hashed, digest = [], index.digest_stream
    monkeypatch.setattr(index, "digest_stream", lambda f: hashed.append(f.name) or digest(f))
    stat = (videos / "b.mp4").stat()
    (videos / "b.mp4").write_bytes(bytes(stat.st_size))
    os.utime(videos / "b.mp4", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert files(run("raw_videos"), "status")["b.mp4"] == "quarantined"
    assert hashed == [str(videos / "b.mp4")]


def test_a_limit_takes_videos_in_up_to_it_and_never_takes_any_out(run):
    counts = [len(files(run("raw_videos", limit=limit), "batch")) for limit in (2, 2, 3, 1, None)]
    assert counts == [2, 2, 3, 3, 4]


def test_an_edit_that_would_move_a_video_across_the_split_is_refused_by_name(run):
    run("raw_videos")
    with pytest.raises(UserError, match=r"would move d\.mp4 between train and test"):
        run("raw_videos", test_share=0)


@given(st.binary(min_size=12, max_size=12), st.floats(0, 1), st.floats(0, 1))
def test_a_larger_test_share_only_adds_test_videos(data, one, other):
    splits = [split_of(data.hex(), share) for share in (0, *sorted([one, other]), 1)]
    assert splits == sorted(splits, reverse=True) and (splits[0], splits[-1]) == ("train", "test")


def test_another_source_is_refused_and_an_emptied_one_removes_nothing(run, home, videos, tmp_path):
    pipeline = run("raw_videos")
    shutil.move(videos, tmp_path / "other")
    videos.mkdir()
    with pytest.raises(UserError, match="edit `videos` in"):
        Pipeline(home).run(tmp_path / "other")
    with pytest.raises(UserError, match="edit `videos` in"):
        Pipeline(home, {"videos": str(tmp_path / "other")}).run()
    with pytest.raises(UserError, match="holds no videos"):
        run("raw_videos")
    assert len(files(pipeline, "status")) == 4
