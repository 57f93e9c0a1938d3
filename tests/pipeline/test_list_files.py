import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.split import with_splits


@pytest.fixture
def listed(home, videos):
    """Runs on a list that sits beside the folder, and returns some columns by file name."""

    def listed(text, columns="split", name="list.csv"):
        (videos.parent / name).write_text(text)
        pipeline = Pipeline(home)
        pipeline.run(videos.parent / name, "raw_videos")
        rows = pipeline.query(
            f"SELECT parse_filename(path, true), {columns} FROM raw_videos"
        ).values()
        return {name: rest[0] if len(rest) == 1 else tuple(rest) for name, *rest in rows}

    return listed


def test_a_list_gives_genres_groups_and_splits(listed, videos):
    text = (
        "path,genre,group,split\nvideos/a.mp4,Sport,Beach,TEST\nvideos\\b.mp4,,beach ,\n"
        f"{videos}/d.mp4,,,train\nvideos/gone.mp4,,,train\n"
    )
    assert listed(text, 'split, genre, "group", status') == {
        "a": ("test", "Sport", "beach", "ok"),
        "b": ("test", None, "beach", "ok"),
        "d": ("train", None, None, "ok"),
        "gone": ("train", None, None, "quarantined"),
    }
    assert listed(text.replace("Sport", "Film"), "genre")["a"] == "Film"


def test_a_list_of_mcts_vcb_keeps_its_ids(listed):
    line = {"index": 7, "video_name": "a.mp4", "video_path": "./videos/a.mp4"}
    assert listed(json.dumps(line), "alias", "list.jsonl") == {"a": "7"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("videos/a.mp4,g,train\nvideos/b.mp4,G,test", "a.mp4, b.mp4 are listed as both"),
        ("videos/a.mp4,,val", "line 2: split is train, test or empty"),
        ("videos/a.mp4,g,\nvideos/a.mp4,h,", "line 3: .* is listed before"),
        (",g,", "line 2: the path is empty"),
        ("https://example.com/a.mp4,,", "a path is a file or an s3:// address"),
        ("a.mp4,,", "none of the files .* starts from the list's own folder"),
    ],
)
def test_a_mistake_in_a_list_is_named(listed, rows, cause):
    with pytest.raises(UserError, match=cause):
        listed(f"path,group,split\n{rows}")


def test_an_edit_may_group_videos_but_not_move_one(listed):
    def groups(*names):
        return "path,group\n" + "".join(f"videos/{n}.mp4,{'g' * (n in names)}\n" for n in "abd")

    assert listed(groups()) == listed(groups("a", "b")) == {"a": "train", "b": "train", "d": "test"}
    with pytest.raises(UserError, match=r"would move d\.mp4"):
        listed(groups("a", "d"))


def test_a_list_whose_disk_has_gone_removes_nothing(listed, home, videos):
    listed("path\nvideos/a.mp4\nvideos/b.mp4")
    shutil.rmtree(videos)
    with pytest.raises(UserError, match="none of the files"):
        listed("path\nvideos/a.mp4\nvideos/b.mp4")
    assert all(row["path"] and not row["fault"] for row in Pipeline(home).index_rows())


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from([None, *"uvwxyz"]))), st.floats(0, 1))
def test_no_video_or_group_is_ever_on_both_sides_and_a_rerun_moves_none(files, share):
    def rows():
        blank = {"path": "a", "listed_split": None}
        return [blank | {"video_id": digest(video), "group": group} for video, group in files]

    placed = with_splits(rows(), {}, share)
    for key in ("video_id", "group"):
        sides = {(row[key], row["split"]) for row in placed if row[key]}
        assert len(sides) == len(dict(sides))
    assert (
        with_splits(rows()[::-1], {row["video_id"]: row for row in placed}, share) == placed[::-1]
    )


def test_nan_is_an_empty_cell(listed):
    """Python writes it for each cell that a data frame lacks."""
    line = {"path": "videos/a.mp4"} | dict.fromkeys(("group", "caption"), float("nan"))
    assert listed(json.dumps(line), '"group"', "list.jsonl") == {"a": None}


def test_half_an_emoji_stops_nothing(listed):
    line = dict.fromkeys(("genre", "group", "index", "caption"), "cat \ud83d")
    line["path"] = "videos/a.mp4"
    assert listed(json.dumps(line), "genre", "list.jsonl") == {"a": "cat ?"}


def test_the_list_that_cut_writes_through_a_link_names_a_whole_video(cli, videos, tmp_path):
    (tmp_path / "scratch/deep").mkdir(parents=True)
    (tmp_path / "clips").symlink_to("scratch/deep")
    assert cli("cut", videos / "a.mp4", "--out", "clips").code == 0
    result = cli("run", "clips/clips.csv", "--until", "raw_videos")
    assert result.code == 0 and "Quarantined" not in result.err, result.err
