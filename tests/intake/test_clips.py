"""A long file becomes clips, each of which is a video."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from footage import distance, write
from recordings import recording, shot

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.hashing import digest_file
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.plan import plan
from autocaption_dagster.pipeline.split import split_of
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.pipeline.watch import arrivals
from autocaption_dagster.storage.s3 import S3Folder
from autocaption_dagster.store.forgotten import Forgotten
from autocaption_dagster.store.signatures import Signatures
from autocaption_dagster.video import shot_search
from autocaption_dagster.video import video as video_module
from support import column, write_video

SPANS = [(0, 3), (3, 7), (7, 11), (11, 15)]


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return recording(tmp_path_factory.mktemp("film") / "film.mp4", 3, 8, 4)


@pytest.fixture
def videos(tmp_path, film):
    (tmp_path / "videos").mkdir()
    shutil.copy(film, tmp_path / "videos")
    return tmp_path / "videos"


@pytest.fixture
def home():
    small = {"search": {"iterations": 2}, "batch_size": 3, "test_share": 0.3}
    home = Home.at()
    home.write_settings(small | {"limits": {"seconds": 5.0}, "watch": {"settle_s": 0}})
    return home


def rows(pipeline):
    return list(pipeline.query("FROM raw_videos ORDER BY path, start_s").rows())


def spans(pipeline):
    return [(row["start_s"], row["end_s"]) for row in rows(pipeline)]


def index_is_due(pipeline):
    return "index" in [request.name for request in arrivals(pipeline).requests]


def test_a_long_files_clips_are_searched_as_videos_and_it_is_not_hashed_again(
    run, film, scripted, monkeypatch
):
    monkeypatch.setattr(video_module, "digest_file", None)
    clips = rows(pipeline := run("mcts_trees"))
    assert spans(pipeline) == SPANS and {clip["status"] for clip in clips} == {"ok"}
    assert {(c["family"], c["file_id"], c["split"]) for c in clips} == {
        (file_id := digest_file(film), file_id, split_of(file_id, 0.3))
    }
    assert scripted.videos_seen() == {clip["video_id"] for clip in clips}
    frames = pipeline.video_finder()(clips[-1]["video_id"]).frames(2)
    assert (frames.times, frames.duration_s) == ([1, 3], 4)
    assert distance(frames.images, shot(102, 4)[[10, 30]]) < 12
    assert not index_is_due(pipeline)


def test_clips_keep_their_ids_through_a_rename_a_copy_and_lost_shots(run, videos, home):
    pipeline = run("raw_videos")
    ids = [row["video_id"] for row in rows(pipeline)]
    shutil.copy((videos / "film.mp4").rename(videos / "a.mp4"), videos / "b.mp4")
    shutil.rmtree(pipeline.store.root / "signatures/shots")
    shutil.rmtree(home.path / "cache/timelines")
    after = rows(run("raw_videos", limits={"removed_share": 0}))
    assert [row["video_id"] for row in after] == ids * 2
    assert [row["status"] for row in after] == ["ok"] * 4 + ["duplicate"] * 4


def test_an_excerpt_is_in_the_recordings_family(run, videos):
    run("raw_videos")
    both = np.concatenate([shot(101, 8)[-15:], shot(102, 4)[:25]])
    write(
        videos / "excerpt.mkv", both[:, ::2, ::2].repeat(2, 1).repeat(2, 2), options={"crf": "30"}
    )
    write_video(videos / "other.mp4", 7)
    excerpt, *clips, other = rows(run("raw_videos"))
    assert {(c["family"], c["split"]) for c in clips} == {(excerpt["family"], excerpt["split"])}
    assert other["family"] != excerpt["family"] and other["start_s"] is None


def test_another_limit_cuts_anew_on_the_same_side_and_repays_nothing(
    run, film, scripted, monkeypatch
):
    def at(seconds):
        found = rows(run("mcts_trees", limits={"seconds": seconds, "removed_share": 0}))
        assert {row["split"] for row in found} == {split_of(digest_file(film), 0.3)}
        return [row["video_id"] for row in found]

    assert at(20.0) == [digest_file(film)]
    first, *_, last = at(5.0)
    monkeypatch.setattr(shot_search, "find_shots", None)
    assert at(9.0) == [first, *scripted.videos_seen(), last]
    assert at(20.0) == [digest_file(film)] and not scripted.calls


def test_a_plan_counts_the_clips_and_a_limited_run_leaves_the_rest_to_the_sensor(
    run, home, videos, monkeypatch
):
    with Pipeline(home) as pipeline:
        assert {row["videos"] for row in plan(pipeline, videos, "mcts_trees").work} == {4}
    monkeypatch.setattr(shot_search, "find_shots", None)
    pipeline = run("raw_videos", limit=2)
    assert spans(pipeline) == SPANS[:2] and index_is_due(pipeline)
    assert spans(run("raw_videos")) == SPANS and not index_is_due(pipeline)


def test_an_interrupted_intake_goes_on_where_it_was(run, monkeypatch):
    saved, save = [], Signatures.save

    def save_two(self, video, signature):
        if len(saved) == 2:
            raise KeyboardInterrupt
        save(self, video, signature)
        saved.append(video)

    monkeypatch.setattr("autocaption_dagster.pipeline.intake.AT_ONCE", 1)
    monkeypatch.setattr(Signatures, "save", save_two)
    with pytest.raises(KeyboardInterrupt):
        run("raw_videos")
    saved.clear()
    monkeypatch.setattr(shot_search, "find_shots", None)
    assert spans(run("raw_videos")) == SPANS and len(saved) == 2


def test_a_long_file_that_an_earlier_release_quarantined_is_taken_in(run, videos, monkeypatch):
    def refuse(*_):
        raise BadVideo("it is longer than limits.seconds (5)")

    write_video(videos / "short.mp4", 7)
    with monkeypatch.context() as earlier:
        earlier.setitem(STAGES, "video_index", replace(STAGES["video_index"], code_version=2))
        earlier.setattr(shot_search, "find_shots", refuse)
        before, _ = rows(run("raw_videos"))
    *after, _ = rows(run("raw_videos"))
    assert before["status"] == "quarantined"
    assert [(row["status"], row["split"]) for row in after] == [("ok", before["split"])] * 4


def test_a_forgotten_span_returns_at_no_limit(run, videos):
    clips = rows(pipeline := run("raw_videos"))
    Forgotten(pipeline.store.logs).add([{"video_id": clips[1]["video_id"]}])
    assert spans(run("raw_videos")) == [SPANS[0], *SPANS[2:]]
    assert spans(run("raw_videos", limits={"seconds": 20.0})) == [SPANS[0], SPANS[3]]
    Forgotten(pipeline.store.logs).add({"video_id": clip["video_id"]} for clip in clips)
    write_video(videos / "other.mp4", 7)
    pipeline = run("raw_videos")
    assert spans(pipeline) == [(None, None)] and not index_is_due(pipeline)


def test_a_file_past_the_longest_is_refused_and_a_black_stretch_is_filtered(run, videos):
    write(videos / "film.mp4", np.concatenate([shot(1, 3), 0 * shot(1, 3)]))
    for name in ("days.mp4", "days.mkv"):
        write(videos / name, shot(1, 0.3), times=[0, 250_000, 500_000], max_b_frames=0)
    reasons = [row["reason"] for row in rows(run("raw_videos"))]
    assert all("longer than 12 hours" in reason for reason in reasons[:2])
    assert reasons[2] is None and reasons[3].startswith("blank")


def test_a_list_files_caption_reaches_whole_videos_alone(home, videos, caplog):
    write_video(videos / "short.mp4", 7)
    (listed := videos / "list.csv").write_text("path,caption\nfilm.mp4,A\nshort.mp4,A  dog\n")
    (pipeline := Pipeline(home)).index(listed)
    assert column(pipeline, "SELECT caption FROM video_index") == [None] * 4 + ["A dog"]
    assert "not used for 1 long file" in caplog.text and not index_is_due(pipeline)
    listed.write_text("path,caption\nfilm.mp4,A\nshort.mp4,A cat\n")
    assert index_is_due(pipeline)
    listed.write_text(f"path,caption\nshort.mp4,{'a' * 10_001}\n")
    with pytest.raises(UserError, match=r"line 2.*10,000"):
        pipeline.index(listed)


def test_a_file_on_s3_is_downloaded_once(s3, film, home, scripted, monkeypatch):
    s3.put("videos/film.mp4", film.read_bytes())
    opened, real = [], S3Folder.open
    monkeypatch.setattr(S3Folder, "open", lambda self, key: opened.append(key) or real(self, key))
    with Pipeline(home, s3.settings) as pipeline:
        pipeline.run(f"{s3.address}/videos", "mcts_trees")
    assert spans(pipeline) == SPANS and opened == ["film.mp4"]
