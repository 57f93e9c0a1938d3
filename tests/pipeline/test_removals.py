"""Videos that leave the source."""

import errno
import json
import os
import shutil

import dagster as dg
import pytest

import services
from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.watch import arrivals, retraining
from support import column, write_video

RAW = ("--until", "raw_videos")
AT_ONCE = {"watch": {"settle_s": 0}}


def usable(**settings):
    return len(column(Pipeline(None, settings), "SELECT path FROM raw_videos WHERE status = 'ok'"))


def tables(home):
    return {f: f.read_bytes() for f in home.path.glob("store/tables/**/*.*") if f.is_file()}


def remove(videos, names):
    for name in names:
        (videos / f"{name}.mp4").unlink()


def test_many_removals_are_named_and_wait_for_confirmation(run, cli, home, videos):
    run("raw_videos")
    before = tables(home)
    remove(videos, "abc")
    for command in (["run", *RAW], ["plan"], ["ui", videos, "--port", *services.free_ports(1)]):
        result = cli(*command)
        refusal = result.err.splitlines()[-1]
        assert result.code == 1 and "3 of 4 videos" in refusal and "--accept-removals" in refusal
        assert str(videos / "b.mp4") in refusal and tables(home) == before
    planned = json.loads(cli("plan", "--format", "json").out)
    assert planned["leaving"] == [str(videos / f"{name}.mp4") for name in "abc"]
    confirmed = cli("run", *RAW, "--accept-removals")
    assert confirmed.code == 0 and str(videos / "c.mp4") in confirmed.err and usable() == 1
    assert cli("run", *RAW).code == 0


def test_one_of_a_few_is_named_and_needs_no_confirmation(run, cli, videos):
    run("raw_videos")
    for name in "abc":
        remove(videos, name)
        result = cli("run", *RAW)
        assert result.code == 0 and str(videos / f"{name}.mp4") in result.err
    assert usable() == 1


def test_the_share_is_a_setting(run, videos):
    run("raw_videos")
    remove(videos, "a")
    with pytest.raises(UserError, match="1 of 4"):
        run("raw_videos", limits={"removed_share": 0})
    remove(videos, "bc")
    run("raw_videos", limits={"removed_share": 0.75})
    assert usable() == 1


def test_renames_a_move_and_clearing_out_broken_files_remove_nothing(run, cli, home, videos):
    for name in "wxyz":
        (videos / f"{name}.mp4").write_text(name)
    run("raw_videos")
    remove(videos, "wxyz")
    moved = shutil.copytree(videos, videos.with_name("moved"))
    for file in list(moved.iterdir()):
        file.rename(file.with_stem(f"new {file.stem}"))
    home.settings_file.write_text(home.settings_file.read_text().replace(str(videos), str(moved)))
    assert [request.name for request in arrivals(Pipeline(home, AT_ONCE)).requests][:1] == ["index"]
    result = cli("run", *RAW)
    assert result.code == 0 and "left the source" not in result.err and usable() == 4


def test_videos_beneath_a_folder_that_became_unreadable_have_left(run, videos, monkeypatch):
    for shade in range(3):
        write_video(videos / f"mount/{shade}.mp4", 251 + shade)
    run("raw_videos")
    scandir = os.scandir

    def refuse_the_mount(path):
        if str(path).endswith("mount"):
            raise OSError(errno.EIO, "Input/output error")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_the_mount)
    with pytest.raises(UserError, match=r"3 of 7 videos .*mount/0\.mp4"):
        run("raw_videos")


@pytest.mark.parametrize("how", ["unlisted", "missing", "emptied"])
def test_videos_behind_a_list_file_leave_too(home, videos, how):
    (listing := videos / "list.csv").write_text("path\na.mp4\nb.mp4\nc.mp4\nd.mp4")
    Pipeline(home).run(listing, "raw_videos")
    if how == "unlisted":
        listing.write_text("path\nd.mp4")
    for name in "abc" if how != "unlisted" else "":
        os.truncate(videos / f"{name}.mp4", 0) if how == "emptied" else remove(videos, name)
    with pytest.raises(UserError, match="3 of 4 videos"):
        Pipeline(home).run(until="raw_videos")
    assert usable() == 4
    Pipeline(home).run(until="raw_videos", accept_removals=True)
    assert usable() == 1


def test_objects_on_s3_leave_too(home, videos, s3):
    for file in videos.iterdir():
        s3.put(file.name, file.read_bytes())
    Pipeline(home, s3.settings).run(s3.address, "raw_videos")
    for name in "abc":
        s3.delete(f"{name}.mp4")
    with pytest.raises(UserError, match=f"3 of 4 videos .*{s3.address}/a.mp4"):
        Pipeline(home, s3.settings).run(until="raw_videos")


def test_automation_never_confirms_and_says_why(run, home, videos):
    run()
    remove(videos, "abc")
    for look in (arrivals, retraining):
        tick = look(Pipeline(home, AT_ONCE))
        assert not tick.requests and "3 of 4 videos" in tick.why_not


def test_a_tick_repeats_a_refusal_that_took_reading_the_videos_and_the_launchpad_confirms(
    run, home, videos
):
    run("raw_videos")
    for name in "abc":
        file = videos / f"{name}.mp4"
        file.write_bytes(name.encode() * file.stat().st_size)
    definitions = build_definitions(home, AT_ONCE)
    sensor, job = definitions.resolve_sensor_def("new_videos"), definitions.resolve_job_def
    with dg.DagsterInstance.ephemeral() as instance:
        request, *others = sensor(dg.build_sensor_context(instance))
        result = job("catch_up").execute_in_process(
            request.run_config, instance, tags=request.tags, raise_on_error=False
        )
        assert not result.success and usable() == 4
        for other in others:
            instance.create_run_for_job(
                job("catch_up"), run_config=other.run_config, tags=other.tags
            )
        assert "3 of 4 videos" in sensor(dg.build_sensor_context(instance)).skip_message
        config = {"ops": {"video_index": {"config": {"accept_removals": True}}}}
        assert job("index_videos").execute_in_process(config, instance).success
