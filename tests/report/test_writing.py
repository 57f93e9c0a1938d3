"""What `report` writes, and what it refuses."""

from collections import defaultdict
from pathlib import Path

import pytest

from autocaption_dagster.report.funnel import count_at, funnels
from autocaption_dagster.report.listing import line_of
from autocaption_dagster.report.scripts import read_script
from autocaption_dagster.video.video import Video


def test_a_removed_video_leaves_the_report(run, cli, video, home):
    for _ in range(2):
        run("raw_videos")
        assert cli("report").code == 0
        video.path.unlink(missing_ok=True)
    assert not list((home.path / "report").rglob(f"{video.id}*"))
    assert len(read_script(home.path / "report/videos.js")["videos"]) == 3


def test_a_folder_of_other_files_and_an_empty_home_are_refused(run, cli, home, videos):
    assert "nothing to report" in cli("report").err
    run("raw_videos")
    assert "holds other files" in cli("report", "--out", videos).err
    assert cli("report").code == 0


def test_a_report_decodes_only_the_videos_whose_frames_were_not_kept(
    run, cli, home, video, monkeypatch
):
    run("raw_videos")
    kept, decoded, frames = home.strip(video.id).read_bytes(), [], Video.frames
    home.strip(video.id).unlink()
    monkeypatch.setattr(Video, "frames", lambda seen, n: decoded.append(seen) or frames(seen, n))
    strips = Path(cli("report").out.strip()).with_name("frames")
    assert decoded == [video] and len(list(strips.iterdir())) == 4
    assert (strips / f"{video.id}.jpg").read_bytes() == kept


def test_the_funnel_names_what_people_brought_in_and_what_is_not_built_yet(built, run, cli):
    def unexplained(pipeline):
        steps = (step for funnel in funnels(pipeline, [0.8], ()) for step in funnel.steps)
        return {
            (step.name, reason): count_at(counts, 0.8)
            for step in steps
            for reason, counts in step.drops.items()
            if reason in ("brought in by people", "waiting for the next run")
        }

    assert not unexplained(built("benchmark_audit"))
    Path("new.csv").write_text("video,text\na.mp4,A yellow kite hangs in the sky.\n")
    cli("review", "new.csv")
    pipeline = run("benchmark")
    pipeline.run(None, "reflection_trajectories", batches=["batch-0001"])
    assert unexplained(pipeline) == {
        ("Benchmark points", "brought in by people"): -1,
        ("Videos reflected on", "waiting for the next run"): 1,
    }


@pytest.mark.parametrize(("entailed", "score"), [([None, None], None), ([True, None], 50)])
def test_a_caption_that_could_not_be_judged_has_no_score_in_the_list(entailed, score):
    recall = {"threshold": 0.8, "model": "base", "side": "recall"}
    data = defaultdict(list, reviews={}, judgements=[recall | {"entailed": e} for e in entailed])
    data["raw_videos"] = [defaultdict(lambda: None, path="a.mp4")]
    assert line_of("a", data, 0.8).get("score") == score
