import shutil
import time

import dagster as dg
import pytest

from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.definitions import build_definitions
from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.watch import arrivals, retraining
from autocaption_dagster.resources.liveness import alive, fail_dead_runs
from autocaption_dagster.storage.local import LocalFolder
from autocaption_dagster.video.video import Video
from support import column

AT_ONCE = {"watch": {"settle_s": 0}}


@pytest.fixture
def watch(home, scripted):
    """Does the sensor's runs until it has none. Returns their names, and why it then stopped."""

    def watch(look=arrivals, **overrides):
        scripted.calls.clear()
        done = []
        while (tick := look(pipeline := Pipeline(home, AT_ONCE | overrides))).requests:
            for name, _, tables, batches, thresholds in tick.requests:
                done.append(name)
                if not tables:
                    pipeline.index(wait=True)
                for partition in pipeline.due(tables, batches, thresholds, new_only=True):
                    pipeline.materialize(partition)
            assert len(done) < 10
        return done, tick.why_not

    return watch


def paired(home):
    return set(column(Pipeline(home), "SELECT video_id FROM preference_pairs"))


def test_an_empty_home_is_filled(watch, home, videos):
    assert watch(videos=str(videos))[0] == ["index", "batch-0001", "batch-0002"]
    assert len(paired(home)) == 3 and not Pipeline(home).status().stale("preference_pairs")


def test_a_replaced_video_leaves_and_its_successor_costs_only_its_own_calls(
    run, watch, home, videos, video, another_video, scripted
):
    run()
    assert watch() == ([], "Nothing is new.")
    shutil.rmtree(home.path / "cache")
    video.path.write_bytes(another_video)
    watch()
    new = Video.from_file(video.path).id
    assert scripted.videos_seen() == {new} and new in paired(home) and video.id not in paired(home)


def test_a_copy_a_rename_and_a_touch_cost_no_call(run, watch, home, videos, scripted):
    run()
    before = paired(home)
    shutil.rmtree(home.path / "cache")
    shutil.copy(videos / "a.mp4", videos / "copy.mp4")
    (videos / "b.mp4").rename(videos / "z.mp4")
    (videos / "c.mp4").touch()
    assert watch() == (["index", "batch-0001"], "Nothing is new.")
    assert scripted.calls == [] and paired(home) == before


def test_a_file_being_written_is_left_while_the_others_go_on(
    run, watch, home, videos, another_video
):
    run()
    (videos / "e.mp4").write_bytes(another_video[:500])
    (videos / "a.mp4").write_bytes(b"half of a new a")
    (videos / "b.mp4").rename(videos / "z.mp4")
    assert "still being written" in watch(watch={"settle_s": 3600})[1]
    files = Pipeline(home).query("SELECT parse_filename(path), status FROM raw_videos").values()
    assert dict(files) == {f"{name}.mp4": "ok" for name in "azcd"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"roles": {"describer": "other/model"}}, "model describer"), ({}, "prompt dimensions")],
)
def test_nothing_is_redone_after_a_change_of_model_or_prompt(
    run, watch, home, videos, scripted, another_video, change, reason
):
    run()
    if not change:
        (home.path / "prompts").mkdir()
        (home.path / "prompts/dimensions.toml").write_text('brief.short = "Be quick."')
    done, why_not = watch(**change)
    assert done == [] and reason in why_not and "autocaption run" in why_not
    (videos / "e.mp4").write_bytes(another_video)
    watch(**change)
    assert scripted.videos_seen() <= {Video.from_file(videos / "e.mp4").id}
    assert watch(retraining, **change)[0] == []
    run(**change)
    assert len(paired(home)) == 4 and watch(**change) == ([], "Nothing is new.")


@pytest.mark.parametrize("leave", [True, False])
def test_a_source_that_is_emptied_or_gone_is_an_error(run, watch, home, videos, leave):
    run("raw_videos")
    shutil.rmtree(videos)
    if leave:
        videos.mkdir()
    with pytest.raises(UserError, match=r"holds no videos|does not exist"):
        watch()
    assert column(Pipeline(home), "SELECT count(*) FROM raw_videos") == [4]


def test_retraining_waits_for_growth_and_keeps_the_old_adapter(
    run, watch, home, videos, another_video, tiny_model
):
    tiny = {
        "thresholds": [0.8],
        "roles": {"captioner": str(tiny_model)},
        "build": {"ranking": False},
    }
    run(**tiny)
    assert watch(retraining, **tiny)[0] == ["0.8"]
    [first] = column(Pipeline(home), "SELECT path FROM dpo_checkpoint")
    (videos / "e.mp4").write_bytes(another_video)
    watch(**tiny)
    done, why_not = watch(retraining, watch={"retrain_growth": 9.0}, **tiny)
    assert done == [] and "it waits for" in why_not
    assert watch(retraining, watch={"retrain_growth": 0.05}, **tiny)[0] == ["0.8"]
    [second] = column(Pipeline(home), "SELECT path FROM dpo_checkpoint")
    assert first != second and len(list(home.path.rglob("adapter_config.json"))) == 2


def test_the_sensor_starts_no_second_run_and_backs_off_from_a_failing_one(
    home, videos, monkeypatch
):
    definitions = build_definitions(home, AT_ONCE | {"videos": str(videos)})
    sensor, job = (
        definitions.resolve_sensor_def("new_videos"),
        definitions.resolve_job_def("catch_up"),
    )
    assert sensor.default_status == dg.DefaultSensorStatus.STOPPED
    with dg.DagsterInstance.ephemeral() as instance:

        def tick():
            return sensor(dg.build_sensor_context(instance))

        [request] = tick()
        run = instance.create_run_for_job(job, run_config=request.run_config, tags=request.tags)
        assert "under way" in tick().skip_message
        instance.report_run_failed(run)
        assert "the next is in" in tick().skip_message
        later = time.time() + 31
        monkeypatch.setattr(time, "time", lambda: later)
        assert len(tick()) == 1


def test_only_a_run_whose_process_has_died_is_failed(home, monkeypatch):
    job = build_definitions(home).resolve_job_def("build_all")
    with open_instance(home) as instance:
        run, unrelated = (
            instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED) for _ in range(2)
        )
        with alive(instance, Pipeline(home), run.run_id):
            assert fail_dead_runs(instance, Pipeline) == 0
            monkeypatch.setattr(LocalFolder, "is_locked", lambda *_: False)
            assert fail_dead_runs(instance, Pipeline) == 1
        assert instance.get_run_by_id(run.run_id).is_failure
        assert not instance.get_run_by_id(unrelated.run_id).is_finished
