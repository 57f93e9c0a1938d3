"""Several homes, and one store."""

import json
import shutil

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.watch import arrivals, retraining
from autocaption_dagster.store.manifest import Partition
from support import column, write_video

RAW = ("--until", "raw_videos")


@pytest.fixture
def sharing(tmp_path, scripted):
    """Makes a home on the shared store, or points one at another source."""

    def sharing(name, source):
        home = Home.at(tmp_path / name)
        home.settings_file.unlink(missing_ok=True)
        home.write_settings({"store": str(tmp_path / "store"), "videos": str(source)})
        return home

    return sharing


@pytest.fixture(params=["named", "unnamed"])
def first(request, sharing, videos, tmp_path):
    """A home that has filled the store, whose index may be from before it named its source."""
    Pipeline(home := sharing("first", videos)).run(until="raw_videos")
    if request.param == "unnamed":
        (home.path / ".autocaption-source").unlink(missing_ok=True)
        for file in tmp_path.glob("store/tables/video_index/all/*.json"):
            fields = json.loads(file.read_text()).items()
            file.write_text(
                json.dumps({k: v for k, v in fields if k not in ("source", "checksum")})
            )
    return home


def stored(tmp_path):
    return {file: file.read_bytes() for file in tmp_path.glob("store/**/*") if file.is_file()}


def folders(home):
    return set(column(Pipeline(home), "SELECT parse_dirpath(path) FROM raw_videos"))


def test_a_home_with_another_source_is_refused_and_never_up_to_date(
    first, sharing, cli, videos, tmp_path
):
    other = write_video(tmp_path / "other/a.mp4", 251).parent
    shutil.copy(videos / "b.mp4", other)
    second, before = sharing("second", other), stored(tmp_path)
    for command in (["run", *RAW], ["run", *RAW, "--accept-removals"], ["plan"]):
        result = cli(*command, "--home", second.path)
        assert result.code == 1 and "another source" in result.err and str(videos) in result.err
    assert stored(tmp_path) == before
    for act in (
        arrivals,
        retraining,
        lambda p: p.materialize(Partition("raw_videos", "batch-0001")),
    ):
        with pytest.raises(UserError, match="another source"):
            act(Pipeline(second))
    lineage = cli("lineage", "raw_videos", "--home", second.path).out
    assert "another source" in lineage and "up to date" not in lineage
    assert "another source" in cli("query", "FROM raw_videos", "--home", second.path).err
    assert "up to date" in cli("lineage", "raw_videos", "--home", first.path).out


def test_a_source_that_holds_the_stores_videos_and_more_is_another(sharing, videos, tmp_path):
    Pipeline(sharing("first", videos)).run(until="raw_videos")
    write_video(shutil.copytree(videos, tmp_path / "more") / "e.mp4", 251)
    with pytest.raises(UserError, match="another source"):
        Pipeline(sharing("second", tmp_path / "more")).run(until="raw_videos")


def test_a_second_home_may_share_the_source_and_must_follow_its_move(
    first, sharing, videos, tmp_path
):
    Pipeline(second := sharing("second", videos)).run(until="raw_videos")
    Pipeline(first).run(until="raw_videos")
    moved = shutil.copytree(videos, tmp_path / "moved")
    Pipeline(sharing("first", moved)).run(until="raw_videos")
    with pytest.raises(UserError, match="another source"):
        Pipeline(second).run(until="raw_videos")
    Pipeline(sharing("second", moved)).run(until="raw_videos")
    assert folders(second) == {str(moved)}


@pytest.mark.parametrize("name", ["first", "new"])
def test_moved_videos_are_known_in_their_new_place(first, sharing, videos, tmp_path, name):
    home = sharing(name, videos.rename(tmp_path / "moved"))
    Pipeline(home).run(until="raw_videos")
    assert folders(home) == {str(tmp_path / "moved")}


def test_a_home_moves_with_its_videos_inside(home, videos, cli, tmp_path):
    videos.rename(home.path / "videos")
    home.settings_file.write_text('videos = "videos"')
    Pipeline(home).run(until="raw_videos")
    moved = shutil.move(home.path, tmp_path / "moved")
    assert "up to date" in cli("lineage", "raw_videos", "--home", moved).out
    Pipeline(moved).run(until="raw_videos")
    assert folders(moved) == {str(tmp_path / "moved/videos")}
