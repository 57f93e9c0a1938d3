"""A role that fails on most videos stops the run. One that fails on a few does not."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.home import Home
from autocaption_dagster.models.remote.pictures import Pictures
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.video.video import Video
from scripted_server import frames_of, prompt_of
from support import column, on_server, write_video

TOO_LONG = 400, {"message": "This model's maximum context length is 16384 tokens."}


@pytest.fixture
def build(server, videos):
    def build(until="benchmark", retry=False, **overrides):
        short = {"search": {"iterations": 3}, "reflection": {"revisions": 1}}
        with Pipeline(None, on_server(server) | short | overrides) as pipeline:
            pipeline.run(videos, until, retry=retry)
        return pipeline

    return build


def about(file):
    """Tells the requests that show this video."""
    jpegs = Pictures.of(Video.from_file(file), 2, 200704).jpegs
    return lambda request: frames_of(request) == jpegs


def searched(pipeline):
    return column(pipeline, "SELECT count(DISTINCT video_id) FROM benchmark")[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("", "replies are empty"),
        ("I'm sorry, I can't assist with that.", "refuses"),
        (TOO_LONG, "maximum context length"),
    ],
)
def test_a_model_that_gives_nothing_stops_the_run_and_a_plain_run_goes_on(
    build, server, fault, cause
):
    server.fault = lambda _: fault
    with pytest.raises(UserError, match=rf"describer \(.*{cause}.* on 3 of 3|{cause}.*3 of 3.*mp4"):
        build(search={"iterations": 25})
    assert len(server.received) < 3 * 40
    with closing(sqlite3.connect(Home.at().path / "cache/replies.sqlite")) as cache:
        assert cache.execute("SELECT count(*) FROM replies").fetchone() == (0,)
    server.fault = lambda _: None
    assert searched(build(search={"iterations": 25})) == 4


@pytest.mark.parametrize(
    ("sign", "role"),
    [
        ("Split a description", "extractor"),
        ("Turn each statement", "questioner"),
        ("Answer yes or no", "verifier"),
        ("Label each statement", "categoriser"),
        ("List three or four", "planner"),
        ("Grade a caption", "scorer"),
        ("Improve the prompt", "refiner"),
    ],
)
def test_any_role_that_mostly_fails_is_named(build, server, sign, role):
    server.fault = lambda request: "?" if sign in prompt_of(request) else None
    with pytest.raises(UserError, match=f"no usable reply from the {role} .*form"):
        build("preference_pairs")


def test_a_server_that_breaks_late_in_a_batch_stops_the_run(build, server, videos):
    for shade in range(26):
        write_video(videos / f"more-{shade}.mp4", shade * 9 + 1)
    server.fault = lambda _: "" if len(server.kept) > 20 else None
    with pytest.raises(UserError, match="on 9 of 29 videos"):
        build(batch_size=99, videos_in_flight=1, search={"iterations": 1})


@pytest.mark.parametrize("name", ["a.mp4", "d.mp4"])  # The second is alone in its batch.
@pytest.mark.parametrize("fault", [TOO_LONG, (400, {"message": "Invalid image"})])
def test_a_video_that_the_server_rejects_is_quarantined_while_others_succeed(
    build, server, videos, name, fault
):
    shows = about(videos / name)
    server.fault = lambda request: fault if shows(request) else None
    pipeline = build()
    named = "FROM drops JOIN raw_videos USING (video_id) WHERE drops.reason LIKE '%HTTP 400%'"
    assert column(pipeline, f"SELECT path {named}") == [str(videos / name)]
    assert searched(pipeline) == 3
    server.fault = lambda _: None
    assert searched(build(retry=True)) == 4


def test_one_new_video_that_is_too_long_does_not_fail_every_run(
    build, server, videos, another_video
):
    build()
    (videos / "e.mp4").write_bytes(another_video)
    server.fault = lambda _: TOO_LONG
    assert searched(build()) == 4


@pytest.mark.parametrize(
    ("sign", "until", "nulls"),
    [
        ("Describe this video from start", "mcts_trees", "mcts_trees WHERE failed IS NOT NULL"),
        ("The grass is green. Answer", "benchmark", "verified_key_points WHERE passed IS NULL"),
        ("Grade a caption", "preference_pairs", "reflection_trajectories WHERE score IS NULL"),
    ],
)
def test_a_few_failures_are_counted_nulls_that_a_retry_fills(
    build, server, videos, sign, until, nulls
):
    shows = about(videos / "a.mp4")
    server.fault = lambda r: "" if shows(r) and sign in prompt_of(r) else None
    pipeline = build(until)
    assert column(pipeline, f"SELECT count(DISTINCT video_id) FROM {nulls}") == [1]
    assert column(pipeline, "FROM drops SELECT reason WHERE reason LIKE 'no usable reply%'")
    server.fault = lambda _: None
    for retry in (True, False):
        assert column(build(until, retry), f"SELECT count(*) FROM {nulls}") == [0]


def test_a_caption_that_met_a_decoder_time_out_scores_no_zero_and_is_retried(
    home, videos, scripted
):
    def build(until, retry=False):
        with Pipeline(home, {"test_share": 1.0}) as pipeline:
            pipeline.run(videos, until, retry=retry)
        overall = "FROM leaderboard WHERE category = 'overall'"
        rows = pipeline.query(f"SELECT DISTINCT videos, missing {overall}").values()
        return SimpleNamespace(board=list(rows), drops=column(pipeline, "SELECT reason FROM drops"))

    def time_out(video):
        if video.path.name == "a.mp4":
            raise BadVideo("decoding took more than 120 s")

    build("benchmark")
    scripted.before_call = time_out
    failed = build("benchmark_audit")
    assert failed.board == [(3, 0)] and any("not scored: decoding" in why for why in failed.drops)
    scripted.before_call = lambda _: None
    mended = build("benchmark_audit", retry=True)
    assert mended.board == [(4, 0)] and not any("decoding" in why for why in mended.drops)
