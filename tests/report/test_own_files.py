"""What people keep where a command writes is theirs."""

import shutil
from pathlib import Path

import pytest

from autocaption_dagster.report.removal import remove_videos


@pytest.fixture
def out(run, cli, tmp_path):
    run("raw_videos")
    assert cli("report", "--out", tmp_path / "out").code == 0
    return tmp_path / "out"


@pytest.mark.parametrize("ledger", ["kept", "empty"])
def test_a_report_deletes_only_its_own_files(out, run, cli, video, ledger):
    if ledger == "empty":  # As reports had before they listed their files.
        (out / ".autocaption-report").write_text("")
    names = ["notes.txt", "data/notes.js", "data/sub/a.csv", f"frames/{'0' * 24}.jpg"]
    theirs = [out / name for name in (*names, f"videos/{video.id}.srt")]
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    (out / "videos/mine.mp4").symlink_to(video.path)
    video.path.unlink()
    run("raw_videos")
    for _ in range(2):
        assert cli("report", "--out", out).code == 0
    assert all(file.read_text() == "mine" for file in theirs)
    assert (out / "videos/mine.mp4").is_symlink()
    assert list(out.rglob(f"{video.id}*")) == [theirs[-1]]


@pytest.mark.parametrize("name", ["report.css", "data/{}.js", "videos/{}.mp4"])
def test_a_file_put_in_place_of_a_reports_is_never_overwritten(out, cli, video, name):
    (file := out / name.format(video.id)).unlink()
    file.write_text("mine")
    result = cli("report", "--out", out)
    assert result.code == 1 and str(file) in result.err and file.read_text() == "mine"
    file.unlink()
    assert cli("report", "--out", out).code == 0


def test_a_report_never_writes_through_a_link(out, cli, tmp_path):
    (theirs := tmp_path / "mine.html").write_text("mine")
    (out / "index.html").unlink()
    (out / "index.html").symlink_to(theirs)
    assert cli("report", "--out", out).code == 1 and theirs.read_text() == "mine"


def test_frames_replaces_no_other_picture(cli, video):
    files = cli("frames", video.path, "--out", "out").out
    assert cli("frames", video.path, "--out", "out").out == files
    (last := Path(files.splitlines()[-1])).write_text("mine")
    result = cli("frames", video.path, "--out", "out")
    assert result.code == 1 and str(last) in result.err and last.read_text() == "mine"


def test_export_and_a_sample_replace_nothing(run, cli, videos, tmp_path):
    run()
    theirs = shutil.copytree(videos, tmp_path / "theirs")
    for command in (["export", "benchmark", theirs], ["export", "trl", theirs]):
        assert "exists already" in cli(*command).err
    assert "exists" in cli("review", theirs / "a.mp4", "--draw", "1").err
    assert [f.read_bytes() for f in sorted(theirs.iterdir())] == [
        f.read_bytes() for f in sorted(videos.iterdir())
    ]


def test_a_video_is_removed_from_a_report_without_its_home(out, video, cli):
    remove_videos(out, {video.id})
    files = [file for file in out.rglob("*") if file.is_file()]
    assert not any(video.id in f.name or video.id.encode() in f.read_bytes() for f in files)
    assert len(list(out.glob("data/*"))) == 3
    assert cli("report", "--out", out).code == 0
