"""The `paper` and `gpu` profiles, whole, against the scripted HTTP server."""

import json
import time
from collections import Counter
from itertools import count

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.plan import plan
from autocaption_dagster.pipeline.stages import tables_to_build
from autocaption_dagster.settings.layers import merge
from support import column, json_lines, on_server

KEY = "sk-test-0123456789"
SHORT = {"search": {"iterations": 2}, "reflection": {"revisions": 2}}
PRICES = {"backend": "openai", "input_price": 10.0, "output_price": 30.0, "frame_tokens": 10}


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def build(settings, videos, until="preference_pairs", home=None, limit=None):
    with Pipeline(home, settings) as pipeline:
        pipeline.run(videos, until, limit)
    return pipeline


def results(pipeline):
    tables = ("benchmark", "reflection_trajectories", "preference_pairs")
    return [
        list(pipeline.query(f"SELECT * EXCLUDE version FROM {t} ORDER BY ALL").rows())
        for t in tables
    ]


def paid_twice(server):
    return [body for body, n in Counter(json.dumps(r) for r, _ in server.served).items() if n > 1]


def billed(server):
    return (
        sum(u["prompt_tokens"] * 10 + u["completion_tokens"] * 30 for _, u in server.served) / 1e6
    )


@pytest.mark.parametrize("family", ["qwen2_5_vl"])
def test_the_whole_paper_profile_runs_through_faults(cli, server, videos, tiny_model):
    turn, faults = count(), {3: (429, {}, {"retry-after": "0.2"}), 20: (500, {}), 60: "drop"}

    def fault(request):
        number = next(turn)
        if "logprobs" in request and "InternVL" in request["model"]:
            return 400, {"message": "logprobs is not supported"}
        return time.sleep(3) or "drop" if number == 40 else time.sleep(0.005) or faults.get(number)

    server.fault = fault
    settings = on_server(server, timeout_s=2.0)
    for model in settings["models"].values():
        model.pop("frames", None)  # The profile's own 64 and 32.
    Home.at().write_settings(merge(settings, {"models": {"captioner": {"name": str(tiny_model)}}}))
    result = cli("run", videos)
    assert result.code == 0, result.err

    pipeline = Pipeline()
    for table in tables_to_build(pipeline.settings, None):
        assert column(pipeline, f"SELECT count(*) FROM {table}") != [0], table
    assert column(pipeline, "SELECT DISTINCT count(*) FROM mcts_trees GROUP BY video_id") == [
        1 + 2 + 2 * 25
    ]
    assert set(column(pipeline, "SELECT branch FROM reflection_trajectories")) == {
        "initial",
        "refine",
        "reflect",
    }
    assert not column(pipeline, "SELECT text FROM benchmark WHERE text SIMILAR TO '.*(cat|cute).*'")
    assert not column(pipeline, "SELECT reason FROM drops WHERE reason LIKE 'no usable%'")
    assert not paid_twice(server) and server.most_in_flight > 4
    assert set(column(pipeline, "SELECT role FROM model_calls")) == {
        *("overall_describer", "describer", "planner", "extractor", "questioner", "verifier"),
        *("categoriser", "embedder", "captioner", "scorer", "refiner", "reflector"),
        *("leaderboard_judge", "trainee"),
    }
    # The `self` scorer reads no key point, so the two thresholds share one adapter.
    first, second = column(pipeline, "SELECT path FROM dpo_checkpoint")
    assert first == second
    assert "the threshold changed no trajectory" in cli("lineage", "dpo_checkpoint").out


def test_the_gpu_profile_scores_captions_with_a_language_model_as_judge(server, videos):
    pipeline = build(on_server(server, "gpu") | SHORT, videos)
    assert column(pipeline, "SELECT count(*) FROM preference_pairs")[0] > 0
    assert column(pipeline, "SELECT sum(calls) FROM model_calls WHERE role = 'judge'")[0] > 0


def test_reflection_runs_alone_without_a_search(server, videos):
    pipeline = build(on_server(server) | {"search": {"iterations": 0}}, videos)
    assert set(column(pipeline, "SELECT role FROM model_calls")) == {
        "captioner",
        "scorer",
        "refiner",
        "reflector",
    }
    assert column(pipeline, "SELECT count(*) FROM preference_pairs")[0] > 0


@pytest.mark.parametrize(
    "death", ["drop", (429, {"code": "insufficient_quota", "message": "No quota"})]
)
def test_a_dead_server_quarantines_nothing_and_the_next_run_pays_for_nothing_twice(
    server, videos, tmp_path, death
):
    settings = on_server(server, **PRICES) | SHORT | {"budget": 1000.0}
    undisturbed = results(build(settings, videos, home=tmp_path / "other"))
    server.served.clear()
    server.fault = lambda _: death if len(server.served) >= 25 else time.sleep(0.01)
    with pytest.raises(UserError, match="failed"):
        build(settings, videos)
    assert column(Pipeline(), "SELECT DISTINCT status FROM raw_videos") == ["ok"]
    assert column(Pipeline(), "SELECT count(*) FROM drops") == [0]

    server.fault = lambda _: None
    pipeline = build(settings, videos)
    assert results(pipeline) == undisturbed and not paid_twice(server)
    assert column(pipeline, "SELECT sum(cost) FROM model_calls") == [pytest.approx(billed(server))]


def test_a_server_that_is_gone_quarantines_nothing(server, videos):
    server.close()
    with pytest.raises(UserError, match="Connection error"):
        build(on_server(server) | SHORT, videos)
    assert column(Pipeline(), "SELECT count(*) FROM drops") == [0]


def test_the_budget_is_never_passed_and_a_larger_one_resumes(server, videos):
    settings = on_server(server, **PRICES) | SHORT
    for budget in (0.1, 0.1, 0.15, 0.2):
        with pytest.raises(UserError, match=f"the budget of {budget} is used up"):
            build(settings | {"budget": budget}, videos)
        assert budget - 0.06 < billed(server) <= budget
    pipeline = build(settings | {"budget": 100.0}, videos)
    assert not paid_twice(server)
    assert pipeline.roles.loader.budget.spent() == pytest.approx(billed(server))


def test_a_key_is_stored_and_shown_nowhere(cli, server, videos):
    home = Home.at()
    home.write_settings(on_server(server, **PRICES) | SHORT | {"budget": 100.0})
    server.fault = lambda _: (
        (401, {"message": f"Bad key {KEY}"}) if len(server.served) > 60 else None
    )
    result = cli("run", videos, "--until", "preference_pairs")
    assert result.code == 1 and "HTTP 401: Bad key [key]" in result.err
    assert server.keys == {f"Bearer {KEY}"}
    assert not [f for f in home.path.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


def test_a_hosted_captioner_is_refused_before_anything_is_spent(server, videos):
    with pytest.raises(UserError, match="cannot be trained"):
        build(on_server(server, **PRICES) | {"budget": 9.0}, videos, "dpo_checkpoint")
    assert server.received == []


def test_plan_calls_no_model_and_after_one_video_foretells_the_rest(cli, server, videos):
    settings = on_server(server, **PRICES) | SHORT | {"budget": 100.0}
    Home.at().write_settings(settings)
    server.models = [model.name for model in Home.at().settings().everyone()]
    [guess] = json_lines(cli("plan", videos, "--until", "preference_pairs", "--format", "json").out)
    assert server.received == [] and not Pipeline().store.root.exists()
    assert not any(guess["checks"].values()) and guess["cost"] > 0
    counts = {row["stage"]: row["videos"] for row in guess["work"]}
    assert (counts["mcts_trees"], counts["benchmark"], counts["reflection_trajectories"]) == (
        4,
        8,
        3,
    )

    build(settings, videos, limit=1)
    spent = billed(server)
    with Pipeline() as pipeline:
        foretold = plan(pipeline, until="preference_pairs")
    assert {row["basis"] for row in foretold.work} == {"measured", None}
    assert foretold.budget_left == pytest.approx(100 - spent)
    build(settings, videos)
    assert billed(server) - spent == pytest.approx(foretold.cost, rel=0.3)
    assert cli("plan", "--until", "preference_pairs").out == "Every table is up to date.\n"


def test_plan_lists_only_the_work_that_a_change_causes(run, home):
    run()
    with Pipeline(home, {"reflection": {"revisions": 1}}) as pipeline:
        work = plan(pipeline).work
    assert {row["stage"]: row["videos"] for row in work} == {
        "reflection_trajectories": 6, "preference_pairs": None, "dpo_checkpoint": None,
        "captions": 1, "judgements": 2, "comparisons": None, "leaderboard": None,
        "benchmark_audit": 4,
    }  # fmt: skip


def test_plan_names_each_thing_that_would_stop_the_run(cli, server, videos, monkeypatch):
    changes = {
        "language": {"key_variable": "UNSET_KEY"},
        "internvl": PRICES,
        "qwen-large": {"backend": "gemini"},
    }
    Home.at().write_settings(merge(on_server(server), {"models": changes, "budget": 0.01}))
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    result = cli("plan", videos)
    assert result.code == 1
    for cause in ("set its input_price", "UNSET_KEY", "does not offer", "0.01 is left"):
        assert cause in result.out
