"""Whose fault it is when decoding fails: the file's, or the installation's and the machine's."""

import random
import signal
from dataclasses import replace

import av
import pytest

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.video import isolation, video
from autocaption_dagster.video.decode import sample_frames
from support import column, write_video

QUARANTINED = "SELECT reason FROM raw_videos WHERE status = 'quarantined'"


@pytest.fixture
def before_open(tmp_path, monkeypatch):
    """Has new decoder processes run a statement whenever they open `file`."""

    def reset():
        isolation._stop_idle()
        video._frames.cache_clear()

    def install(statement):
        (tmp_path / "site").mkdir(exist_ok=True)
        (tmp_path / "site/sitecustomize.py").write_text(
            "import av, errno, os, resource, signal\n"
            "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
            "def patched(file, *args, real=av.open, **options):\n"
            f"    {statement}\n"
            "    return real(file, *args, **options)\n"
            "av.open = patched\n"
        )
        monkeypatch.syspath_prepend(tmp_path / "site")
        reset()

    yield install
    reset()


NO_MEMORY = "av.error.err_check(-errno.ENOMEM)"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("real(file, no_such_option=1)", "TypeError.*no_such_option"),
        ("import no_such_module", "ModuleNotFoundError"),
        ("raise MemoryError", "MemoryError"),
        (f"resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)); {NO_MEMORY}", "allocate memory"),
        ("av.error.err_check(-errno.EMFILE)", "Too many open files"),
        ("av.error.err_check(-errno.EINVAL)", "a sound video fails too"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "stopped from outside"),
        ("os.kill(os.getpid(), signal.SIGTERM)", "stopped from outside"),
        ("os.kill(os.getpid(), signal.SIGILL)", "a sound video fails too"),
        ("os._exit(3)", "exit status 3"),
    ],
)
def test_our_fault_fails_the_run_and_does_not_outlast_its_repair(
    run, before_open, statement, cause
):
    before_open(statement)
    with pytest.raises(UserError, match=f"through no fault of .*{cause}"):
        run("raw_videos")
    before_open("pass")
    assert column(run("raw_videos"), "SELECT status FROM raw_videos") == ["ok"] * 4


def test_a_decoder_can_be_stopped_though_its_parent_ignores_the_signal(run, before_open):
    before_open("os.kill(os.getpid(), signal.SIGTERM)")
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with pytest.raises(UserError, match="stopped from outside"):
            run("raw_videos")
    finally:
        signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("os.kill(os.getpid(), signal.SIGSEGV)", "crashed on it"), (NO_MEMORY, "not a readable")],
)
def test_a_file_that_alone_brings_the_decoder_down_is_quarantined(
    run, before_open, statement, cause
):
    before_open(f"if file.endswith('/b.mp4'): {statement}")
    [reason] = column(run("raw_videos"), QUARANTINED)
    assert cause in reason


def test_videos_that_older_code_quarantined_are_tried_again_and_no_others_redone(
    run, videos, scripted, monkeypatch
):
    wronged, frames = video.Video.from_file(videos / "b.mp4"), video.Video.frames

    def failing(self, *arguments, **options):
        if self.id == wronged.id:
            raise BadVideo("the decoder failed on it: TypeError()")
        return frames(self, *arguments, **options)

    with monkeypatch.context() as older:
        for table in ("video_index", "raw_videos"):
            older.setitem(STAGES, table, replace(STAGES[table], code_version=1))
        older.setattr(video.Video, "frames", failing)
        assert len(column(run(), QUARANTINED)) == 1
    assert column(run(), QUARANTINED) == []
    assert {seen for _, seen, _ in scripted.calls if seen} == {wronged.id}


def test_metadata_that_is_not_utf_8_is_no_fault(tmp_path):
    source, path = write_video(tmp_path / "a.mkv"), tmp_path / "b.mkv"
    with av.open(source) as original, av.open(path, "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0])
        copy.metadata["title"] = stream.metadata["title"] = "a title"
        for packet in filter(lambda packet: packet.size, original.demux()):
            packet.stream = stream
            copy.mux(packet)
    path.write_bytes(path.read_bytes().replace(b"a title", b"caf\xe9 \xff\xfe"))
    assert isolation.apart(isolation.SAMPLE_FRAMES, path, 2) == sample_frames(source, 2)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.ts", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.mkv", "mpeg4"),
        ("a.flv", "flv"),
    ],
)
def test_damage_gives_frames_or_a_bad_video_and_never_stops_a_run(tmp_path, name, codec):
    path, chance = write_video(tmp_path / name, codec=codec), random.Random(0)
    whole, outcomes = path.read_bytes(), set()
    for turn in range(60):
        data = bytearray(whole[: chance.randrange(1, len(whole))] if turn % 3 == 0 else whole)
        for _ in range(turn):
            data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        try:
            outcomes.add(len(sample_frames(path, 4).images))
        except BadVideo:
            outcomes.add("bad")
    assert outcomes == {4, "bad"}
