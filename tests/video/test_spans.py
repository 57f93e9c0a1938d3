"""A span of a file is decoded by seeking, and is written with its sound."""

from dataclasses import replace

import av
import numpy as np
import pytest
from footage import distance, join, write
from recordings import recording, seconds_heard, shot, with_sound

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.video import scan, seeking, timeline_cache
from autocaption_dagster.video.cut import cut
from autocaption_dagster.video.decode import sample_frames
from autocaption_dagster.video.frames import Span
from autocaption_dagster.video.video import Video

KINDS = {
    "h264.mp4": ("libx264", {}),
    "open_gop.mp4": ("libx264", {"x264-params": "open-gop=1"}),
    "h264.mkv": ("libx264", {}),
    "h264.ts": ("libx264", {}),
    "h264.flv": ("libx264", {}),
    "mpeg2.mpg": ("mpeg2video", {}),
    "mpeg4.avi": ("mpeg4", {}),
    "wmv2.wmv": ("wmv2", {}),
}


@pytest.fixture
def seeks(monkeypatch):
    """Whether each seek found its landmark."""
    found, real = [], seeking._sought

    def sought(*arguments):
        found.append(packets := real(*arguments))
        return packets

    monkeypatch.setattr(seeking, "_sought", sought)
    return found


def same_as_in_the_whole(path, span):
    clip = sample_frames(path, 6, span=span)
    whole = sample_frames(path, tuple(span.start_s + time for time in clip.times))
    return clip.images == whole.images and clip.duration_s == pytest.approx(span[1] - span[0])


@pytest.mark.parametrize("name", KINDS)
def test_a_span_has_the_frames_that_reading_from_the_start_gives(tmp_path, name, seeks):
    path = write(tmp_path / name, shot(1, 20), *KINDS[name])
    assert same_as_in_the_whole(path, Span(16.3, 19))
    assert seeks and all(seeks)


def test_a_span_is_found_after_the_clock_restarts_and_the_size_changes(tmp_path, seeks):
    first, second = shot(1, 6), shot(2, 14)[:, :32, :48]
    path = join(
        tmp_path / "a.ts", write(tmp_path / "1.ts", first), write(tmp_path / "2.ts", second)
    )
    clip = sample_frames(path, (0.0, 1.0), span=Span(18, 20))
    assert distance(clip.images, second[[120, 130]]) < 12 and seeks and all(seeks)


def test_a_seek_that_misses_reads_from_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(seeking, "_sought", lambda *_: None)
    assert same_as_in_the_whole(recording(tmp_path / "a.mp4", 15), Span(12, 14))


def test_a_file_is_scanned_once_for_all_its_spans_and_again_after_damage(tmp_path, monkeypatch):
    path, kept, scans = recording(tmp_path / "a.mp4", 15), tmp_path / "kept.npz", []
    monkeypatch.setattr(timeline_cache, "scan", lambda path: scans.append(1) or scan.scan(path))
    first, second = (sample_frames(path, 2, span=Span(12, 14), kept=kept) for _ in range(2))
    assert first == second and len(scans) == 1
    kept.write_bytes(kept.read_bytes()[:-40])
    assert sample_frames(path, 2, span=Span(12, 14), kept=kept) == first and len(scans) == 2


def test_a_span_that_only_goes_on_showing_a_picture_is_refused(tmp_path):
    path = write(tmp_path / "a.mkv", shot(1, 0.3), times=[0, 1, 9000], max_b_frames=0)
    assert sample_frames(path, 1, span=Span(0, 180)).duration_s == 180
    with pytest.raises(BadVideo, match="no picture begins in it"):
        sample_frames(path, 1, span=Span(180, 360))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_clip_is_written_with_its_own_pictures_and_sound(tmp_path, name):
    path = with_sound(tmp_path / name, recording(tmp_path / "silent.mp4", 20))
    whole = Video.from_file(path)
    replace(whole, start_s=15.0, end_s=18.0).write_mp4(out := tmp_path / "out.mp4")
    frames = sample_frames(out, (0.0, 2.9))
    assert frames.duration_s == pytest.approx(3, abs=0.01)
    assert distance(frames.images, sample_frames(path, (15.0, 17.9)).images) < 5
    assert seconds_heard(out) == [[15, 15], [16, 16], [17, 17]]


def test_a_whole_video_is_copied_only_if_browsers_play_it(tmp_path):
    plain, out = recording(tmp_path / "a.mp4", 2), tmp_path / "out.mp4"
    Video.from_file(plain).write_mp4(out)
    assert out.read_bytes() == plain.read_bytes()
    Video.from_file(write(tmp_path / "a.avi", shot(1, 2), "mpeg4")).write_mp4(out)
    with av.open(out) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264"]


def test_cut_keeps_each_clips_sound(tmp_path):
    path = with_sound(tmp_path / "a.mp4", recording(tmp_path / "silent.mp4", 3, 2))
    rows = cut(Video.from_file(path), tmp_path / "clips", 1, 30)
    heard = [seconds_heard(tmp_path / "clips" / row["path"]) for row in rows]
    assert [np.mean(each, axis=1).tolist() for each in heard] == [[0, 1, 2], [3, 4]]
