import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import support
from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.video.video import Video
from support import column

TABLES = tables_until("preference_pairs")


def contents(pipeline):
    return support.contents(pipeline, TABLES)


def stale(home, **overrides):
    status = Pipeline(home, overrides).status()
    return {
        t: {why for r in found.values() for why in r} for t in TABLES if (found := status.stale(t))
    }


def forget_replies(home):
    """Shows that it is stored work that saves the calls, and not the reply cache."""
    shutil.rmtree(home.path / "cache")


def test_a_second_run_makes_no_model_call(run, home, scripted):
    before = contents(run())
    forget_replies(home)
    again = run()
    assert scripted.calls == [] and contents(again) == before and stale(home) == {}
    assert not column(again, f"SELECT role FROM model_calls WHERE run_id = '{again.run_id}'")


def test_the_ledger_counts_what_was_sent(run, scripted):
    pipeline = run()
    [sent] = column(pipeline, "SELECT sum(calls) FROM model_calls WHERE role <> 'embedder'")
    [written] = column(pipeline, "SELECT sum(output_tokens) FROM model_calls")
    assert sent == len(scripted.calls)
    assert written == 5 * sum(method == "generate" for method, *_ in scripted.calls)


def test_a_new_video_costs_only_its_own_calls(run, home, videos, scripted, another_video):
    run()
    forget_replies(home)
    (videos / "e.mp4").write_bytes(another_video)
    pipeline, new = run(), Video.from_file(videos / "e.mp4").id
    assert scripted.videos_seen() == {new}
    assert new in column(pipeline, "SELECT video_id FROM preference_pairs")


def test_copying_renaming_or_touching_a_video_costs_no_call(run, home, videos, scripted):
    pairs = contents(run())["preference_pairs"]
    forget_replies(home)
    shutil.copy(videos / "a.mp4", videos / "0.mp4")
    (videos / "b.mp4").rename(videos / "z.mp4")
    (videos / "c.mp4").touch()
    assert contents(run())["preference_pairs"] == pairs
    assert scripted.calls == [] and stale(home) == {}


def test_removed_videos_leave_every_table_and_return_for_free(
    run, home, videos, scripted, tmp_path
):
    before = contents(run())
    forget_replies(home)
    gone = {Video.from_file(shutil.move(videos / f"{n}.mp4", tmp_path)).id for n in "ad"}
    left = contents(run(limits={"removed_share": 0.5}))
    assert not gone & {row["video_id"] for rows in left.values() for row in rows}
    for name in "ad":
        shutil.move(tmp_path / f"{name}.mp4", videos)
    assert contents(run()) == before and scripted.calls == []


def test_changing_the_thresholds_repeats_no_search(built, run, home):
    built()
    forget_replies(home)
    pipeline = run(thresholds=[0.3])
    roles = column(pipeline, f"SELECT role FROM model_calls WHERE run_id = '{pipeline.run_id}'")
    assert "captioner" in roles and "describer" not in roles
    assert column(pipeline, "SELECT DISTINCT threshold FROM preference_pairs ORDER BY 1") == [
        0.3,
        0.8,
        0.9,
    ]


@pytest.mark.parametrize(
    ("change", "first", "reason"),
    [
        ({"search": {"iterations": 2}}, "mcts_trees", "setting search.iterations: 4 -> 2"),
        ({"seed": 1}, "mcts_trees", "setting seed: 0 -> 1"),
        ({"models": {"blip": {"cutoff": 3.3}}}, "mcts_trees", "setting verifier_1.cutoff"),
        ({"models": {"smolvlm2-500m": {"frames": 2}}}, "mcts_trees", "setting describer.frames"),
        ({"roles": {"judge": "other/nli"}}, "reflection_trajectories", "model judge: cross-enc"),
        (
            {"reflection": {"revisions": 1}},
            "reflection_trajectories",
            "setting reflection.revisions",
        ),
    ],
)
def test_a_change_makes_its_stage_and_what_follows_stale(built, run, home, change, first, reason):
    built()
    found = stale(home, **change)
    assert list(found) == TABLES[TABLES.index(first) :]
    assert all(any(reason in why for why in reasons) for reasons in found.values())
    run(**change)
    assert stale(home, **change) == {}


def test_a_changed_prompt_is_named_and_used(built, run, home):
    built()
    (home.path / "prompts").mkdir()
    (home.path / "prompts/dimensions.toml").write_text('brief.short = "Be quick."')
    assert stale(home)["reflection_trajectories"] == {"prompt dimensions changed"}
    first = "SELECT DISTINCT prompt FROM reflection_trajectories WHERE step = 0"
    assert {"Be quick.", "Describe the video in three sentences."} < set(column(run(), first))


def test_the_device_and_the_cache_size_make_nothing_stale(built, home):
    built()
    assert stale(home, device="cuda:3", feature_cache_gb=1, batch_size=9) == {}


def test_a_setting_put_back_costs_nothing(built, run, home, scripted):
    before = contents(built())
    run(seed=1)
    forget_replies(home)
    assert contents(run()) == before and scripted.calls == []


def test_every_row_names_the_models_that_fed_it_even_when_they_change_no_text(built, run):
    built()
    pipeline = run(roles={"describer": "other/model"})  # The script answers just as before.
    for table in TABLES[1:]:
        assert column(pipeline, f"SELECT DISTINCT models['describer'] FROM {table}") == [
            "other/model@main"
        ]


def test_a_run_that_dies_keeps_finished_videos_and_quarantines_nothing(
    run, home, videos, scripted, tmp_path
):
    undisturbed = Pipeline(Home.at(tmp_path / "other"), home.settings().model_dump())
    undisturbed.run(videos, "preference_pairs")

    def die_at_the_third(video):
        if len(scripted.videos_seen() | {video.id}) == 3:
            raise ConnectionError

    scripted.before_call = die_at_the_third
    with pytest.raises(ConnectionError):
        run()
    finished, scripted.before_call = scripted.videos_seen(), lambda video: None
    assert column(Pipeline(home), "SELECT count(*) FROM mcts_trees") == [0]
    forget_replies(home)
    run("mcts_trees")
    assert len(finished) == 2 and not finished & scripted.videos_seen()
    assert contents(run()) == contents(undisturbed)


def test_stored_replies_replay_when_the_store_is_lost(built, run, home, scripted):
    before = contents(built())
    shutil.rmtree(home.path / "store")
    assert contents(run()) == before and scripted.calls == []


def test_a_video_that_fails_in_a_later_stage_is_quarantined_and_its_batch_goes_on(
    run, video, scripted
):
    def fail_on_a(seen):
        if seen == video:
            raise BadVideo("damaged in the middle")

    scripted.before_call = fail_on_a
    pipeline = run()
    drops = pipeline.query("SELECT stage, video_id FROM drops WHERE reason LIKE 'damaged%'")
    assert list(drops.values()) == [("mcts_trees", video.id)]
    assert len(set(column(pipeline, "SELECT video_id FROM benchmark")) - {video.id}) == 3


def test_two_runs_at_once_do_each_piece_of_work_once(run, home, videos, scripted):
    def one_run(_):
        with Pipeline(home) as pipeline:
            pipeline.run(videos, "preference_pairs")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(one_run, range(2)))
    requests = [call for call in scripted.calls if call[0] == "generate"]
    assert len(set(requests)) == len(requests) and stale(home) == {}


def test_pairs_name_the_batches_that_are_missing(run):
    pipeline = run("benchmark")
    pipeline.materialize(Partition("reflection_trajectories", "batch-0001", 0.8))
    pairs = pipeline.materialize(Partition("preference_pairs", threshold=0.8))
    assert pairs.rows > 0 and pairs.missing == ["batch-0002"]
    assert "batch-0002" in pipeline.status().pending(pairs.partition)[0]
    assert run().store.manifest(pairs.partition).missing == []


def test_pairs_refuse_batches_built_with_different_settings(built, home):
    built()
    pipeline = Pipeline(home, {"reflection": {"revisions": 1}})
    pipeline.materialize(Partition("reflection_trajectories", "batch-0002", 0.8))
    with pytest.raises(UserError, match=r"waits for .*batch-0001.*reflection\.revisions: 3 -> 1"):
        pipeline.materialize(Partition("preference_pairs", threshold=0.8))


def test_a_partition_whose_input_is_not_built_says_so(run):
    with pytest.raises(UserError, match=r"reads mcts_trees \[batch-0001\], which is not built"):
        run("raw_videos").materialize(Partition("verified_key_points", "batch-0001"))
