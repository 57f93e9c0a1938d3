import errno
import os
from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.video.source import list_source


def list_videos(source):
    return [Path(file.path) for file in list_source(str(source), Pipeline().storage)]


def test_videos_are_found_at_any_depth_and_in_any_letter_case(tmp_path):
    names = ["a.mp4", "day/B.MOV", "._a.mp4", ".trash/c.mp4", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    assert list_videos(tmp_path) == [tmp_path / "a.mp4", tmp_path / "day/B.MOV"]


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "holds no videos"), ("gone", "does not exist"), ("f", "not a folder")]
)
def test_a_source_without_videos_is_refused(tmp_path, name, cause):
    (tmp_path / "f").touch()
    with pytest.raises(UserError, match=cause):
        list_videos(tmp_path / name)


def test_what_cannot_be_entered_is_named_and_stops_nothing(cli, home, videos, monkeypatch):
    (videos / "lost+found").mkdir()
    (videos.parent / "not in the source.mp4").touch()
    links = {"itself": "itself", "ping": "pong", "pong": "ping", "up": "..", "here": "."}
    for name, target in (links | {"unmounted": "nowhere", "loop.mp4": "loop.mp4"}).items():
        (videos / name).symlink_to(target)
    scandir = os.scandir

    def refuse(path):
        if str(path).endswith("lost+found"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    result = cli("run", videos, "--until", "raw_videos")
    assert result.code == 0
    for name in (*links, "lost+found", "unmounted"):
        assert result.err.count(f"Skipped {videos / name}: ") == 1
    assert f"Quarantined {videos / 'loop.mp4'}" in result.err
    assert [file.stem for file in list_videos(videos)] == [*"abcd", "loop"]


def test_a_source_that_links_to_itself_is_one_line(cli, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert cli("run", "loop").err == f"Error: {tmp_path / 'loop'} does not exist\n"
