import os
import signal
import struct

import av
import numpy as np
import pytest

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.video import container, isolation
from autocaption_dagster.video.decode import sample_frames
from autocaption_dagster.video.video import Video
from support import column, json_lines, write_video


def apart(path):
    return isolation.apart(isolation.SAMPLE_FRAMES, path, 2)


def test_the_decoder_process_gives_what_plain_decoding_does(video):
    assert apart(video.path) == sample_frames(video.path, 2)


def test_decoding_goes_on_when_the_user_may_widen_no_more_pipes(video, monkeypatch):
    def refuse(*_):
        raise PermissionError("Operation not permitted")

    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr("fcntl.fcntl", refuse)
    assert apart(video.path) == sample_frames(video.path, 2)
    isolation._stop_idle()


def test_a_file_that_takes_too_long_is_quarantined(video, tmp_path, monkeypatch):
    apart(video.path)
    monkeypatch.setattr(isolation, "TIMEOUT_S", 0.0001)
    with pytest.raises(BadVideo, match="took more than"):
        apart(write_video(tmp_path / "large.mp4", size=(1280, 720)))
    monkeypatch.undo()
    assert len(apart(video.path).images) == 2


def test_the_death_of_an_idle_decoder_harms_no_video(video):
    apart(video.path)
    os.kill(isolation._idle[-1].pid, signal.SIGKILL)
    assert len(apart(video.path).images) == 2


def test_pictures_past_the_limit_are_refused_undecoded(video, monkeypatch):
    monkeypatch.setattr(container, "MOST_PIXELS", 64 * 47)
    with pytest.raises(BadVideo, match="64 by 48"):
        sample_frames(video.path, 1)


def test_a_large_file_is_quarantined_until_the_limit_is_raised(run, videos):
    long = write_video(videos / "long.mp4", times=range(0, 2500, 100))
    with long.open("ab") as file:
        file.write(struct.pack(">I4s", 2_000_008, b"free") + bytes(2_000_000))
    sql = "SELECT reason FROM raw_videos WHERE status = 'quarantined'"
    [reason] = column(run("raw_videos", limits={"gigabytes": 1e-3}), sql)
    assert "limits.gigabytes" in reason
    assert column(run("raw_videos"), sql) == []


@pytest.mark.parametrize(
    ("name", "times"), [("a.mp4", None), ("a.ts", None), ("v.mkv", [0, 50, 900, 950])]
)
def test_decord_takes_the_papers_frames_and_pyav_stands_in_where_it_errs(tmp_path, name, times):
    pytest.importorskip("decord")
    frames = sample_frames(write_video(tmp_path / name, times=times), 4, reader="decord")
    assert frames.times == pytest.approx([t / 1000 for t in times or [0, 600, 1300, 1900]])
    reds = [image.getpixel((40, 30))[0] for image in frames.images]
    assert reds == pytest.approx([time * 100 for time in frames.times], abs=4)


def write_scenes(path, seconds):
    """Each scene has another colour, and the video is stored on its side."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, width=64, height=48)
        stream.set_display_rotation(90)
        for channel, length in enumerate(seconds):
            pixels = np.zeros((48, 64, 3), np.uint8)
            pixels[..., channel] = 240
            for _ in range(length * 10):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


@pytest.mark.parametrize("source", ["clips/clips.csv", "clips"])
def test_cut_makes_a_clip_of_each_scene_and_they_stay_on_one_side(cli, tmp_path, source):
    write_scenes(tmp_path / "long/=film.mp4", [3, 8, 4])
    (tmp_path / "long/broken.mp4").write_text("not a video")
    for _ in range(2):
        result = cli("cut", "long", "--out", "clips", "--max-seconds", "5")
        assert result.code == 1 and "broken.mp4" in result.err and "clips.csv" in result.out
    assert (tmp_path / "clips/clips.csv").read_text().count("./=film") == 4

    clips = [Video.from_file(file).frames(30) for file in sorted(tmp_path.glob("clips/*.mp4"))]
    assert [clip.duration_s for clip in clips] == pytest.approx([3, 4, 4, 4], abs=0.01)
    colours = [{int(np.argmax(image.getpixel((9, 9)))) for image in clip.images} for clip in clips]
    assert colours == [{0}, {1}, {1}, {2}] and clips[0].images[0].size == (48, 64)
    pipeline = Pipeline(None, {"test_share": 0.5})
    pipeline.run(source, "raw_videos")
    [(_, group)] = pipeline.query('SELECT DISTINCT split, "group" FROM raw_videos').values()
    assert group == Video.from_file(tmp_path / "long/=film.mp4").id


@pytest.mark.parametrize("limit", ["seconds=2.2", "gigabytes=0.001"])
@pytest.mark.parametrize("command", ["caption", "verify"])
def test_commands_refuse_each_long_or_large_file_though_its_reply_is_cached(
    cli, home, scripted, videos, tmp_path, command, limit
):
    long = write_video(videos / "long.mp4", times=range(0, 2500, 100))
    with long.open("ab") as file:
        file.write(struct.pack(">I4s", 2_000_008, b"free") + bytes(2_000_000))
    (tmp_path / "claims.csv").write_text("clip,claim\nlong.mp4,A dog runs.\na.mp4,A dog runs.\n")
    files = [long, videos / "a.mp4"] if command == "caption" else ["claims.csv", "--videos", videos]
    assert cli(command, *files).code == 0

    result = cli(command, *files, "--set", f"limits.{limit}")
    refused, other = json_lines(result.out)
    assert result.code == 1 and "long.mp4" in result.err and "error" not in other
    assert f"limits.{limit.partition('=')[0]}" in refused["error"]
    assert ("autocaption cut" in refused["error"]) == limit.startswith("seconds")
