import csv
import json

import datasets
import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.decoys import alter
from autocaption_dagster.export.benchmark import export
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.store.manifest import Partition
from support import column, json_lines

CAPTION = "A brown dog is running on green grass. There is a tall tree."


@pytest.fixture
def home(home):
    home.settings_file.write_text("test_share = 1.0\nbatch_size = 3\nsearch.iterations = 4\n")
    return home


@pytest.fixture
def captions(home):
    lines = [{"video": f"{name}.mp4", "caption": CAPTION} for name in "abcz"]
    (file := home.path / "mine.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return file


def one(pipeline, sql):
    [row] = pipeline.query(sql).rows()
    return row


def test_models_are_ranked_without_training_as_evaluate_would_score_them(run, cli, captions):
    pipeline = run("leaderboard", evaluation={"imported": ["mine.jsonl"]})
    assert not pipeline.store.heads("reflection_trajectories")
    best = "FROM leaderboard WHERE threshold = 0.8 AND category = 'overall' AND model = "
    base, mine = (one(pipeline, f"{best}'{name}'") for name in ("base", "mine"))
    alone = json.loads(cli("evaluate", captions, "--format", "json").out)
    assert 0 < mine["f1"] == alone["f1"] and mine["gain"] == pytest.approx(mine["f1"] - base["f1"])
    assert (mine["videos"], mine["missing"], mine["words"]) == (4, 1, 13)
    assert "Too few videos" in mine["note"] and mine["shared_models"] is None
    roles = {seat.partition(":")[0] for seat in base["shared_models"]}
    assert roles == {"overall_describer_1", "describer", "verifier_2"}
    assert column(pipeline, "SELECT count FROM drops WHERE reason LIKE '%unknown video%'") == [1, 1]
    assert "precision" in cli("evaluate", captions).out


def test_one_more_model_costs_only_its_own_calls_under_the_same_protocol(run, home, scripted):
    run("leaderboard")
    (home.path / "cache" / "replies.sqlite").unlink()
    models = {"other": {"name": "some/other", "frames": 16}}
    pipeline = run("leaderboard", models=models, roles={"ranked": ["other"]})
    assert sum(method == "generate" for method, *_ in scripted.calls) == 4
    assert one(pipeline, "SELECT DISTINCT prompt, frames, max_tokens FROM captions")["frames"] == 4
    assert one(
        pipeline, "SELECT DISTINCT shared_models s FROM leaderboard WHERE model = 'other'"
    ) == {"s": []}
    run("leaderboard")
    assert scripted.calls == []


def test_a_changed_import_is_stale_and_genres_get_rows_of_their_own(
    home, videos, scripted, captions
):
    (listed := videos / "list.csv").write_text(
        "path,genre,group\na.mp4,pets,x\nb.mp4,pets,x\nc.mp4,sport,\n"
    )
    with Pipeline(home, {"evaluation": {"imported": ["mine.jsonl"]}}) as pipeline:
        pipeline.run(listed, "leaderboard")
        pets = one(
            pipeline, "FROM leaderboard WHERE genre = 'pets' AND model = 'mine' AND threshold = 0.9"
        )
        assert (pets["videos"], pets["groups"], pets["category"]) == (2, 1, None)
        captions.write_text(captions.read_text().replace("brown", "red"))
        assert "imported.mine" in pipeline.status().pending(Partition("leaderboard", None, 0.8))[0]


def test_the_audit_answers_each_question(run, captions):
    more = {
        "evaluation": {"imported": ["mine.jsonl"]},
        "roles": {"audit_verifiers": ["some/other"]},
    }
    pipeline = run("benchmark_audit", search={"second_opinions": 0.5}, **more)
    found = list(pipeline.query("FROM benchmark_audit WHERE threshold = 0.8").rows())

    def about(topic):
        return {row["subject"]: row for row in found if row["topic"] == topic}

    [rate] = column(pipeline, "SELECT avg(verdicts[1].accepted::INT) FROM verified_key_points")
    assert [row["value"] for row in about("pass_rate").values()] == pytest.approx([rate, rate])
    assert [row["value"] for row in about("agreement").values()] == [1]
    assert set(about("ranking")) == {
        "at threshold 0.9",
        "with SmolVLM2-500M-Video-Instruct alone",
        "with blip-vqa-base alone",
        "with the audit verifiers",
    }
    assert about("shared_models")["base"]["flagged"] and about("review")[None]["count"] == 0
    assert {"extractor", "verifier_2", "leaderboard_judge"} <= set(about("models"))
    # The scripted verifiers accept any colour but purple.
    unreliable = [row for row in found if row["topic"] == "decoys" and row["flagged"]]
    assert any("appearance category is unreliable" in row["finding"] for row in unreliable)


def test_a_home_with_no_test_video_has_an_empty_leaderboard_and_says_why(run):
    pipeline = run("benchmark_audit", test_share=0.0)
    assert column(pipeline, "SELECT count(*) FROM leaderboard") == [0]
    assert "no test video has key points" in column(pipeline, "SELECT reason FROM drops")
    assert "pass_rate" in column(pipeline, "SELECT topic FROM benchmark_audit")


def test_a_decoy_differs_in_one_word():
    assert alter("The white dog has a blue collar.") == "The white dog has an orange collar."
    assert alter("The camera stays still.") == "The camera stays shaky."
    assert alter("There is a dog.") is None


def test_a_rejected_point_leaves_and_stays_out_through_a_rebuild(run, cli, tmp_path):
    run("benchmark_audit")
    sheet = tmp_path / "sample.csv"
    assert cli("review", sheet, "--draw", 5).code == 0
    assert "exists" in cli("review", sheet, "--draw", 5).err
    with sheet.open(encoding="utf-8-sig") as file:
        ids = [row["key_point_id"] for row in csv.DictReader(file)]
    verdicts = zip(ids, ["Reject", "accept", "accept", "yes", ""], strict=True)
    sheet.write_text("key_point_id,verdict\n" + "".join(f"{i},{v}\n" for i, v in verdicts))
    assert cli("review", sheet).out == "3 accepted, 1 rejected\n"

    stale = Pipeline().status().pending
    assert all(stale(Partition(table, None, 0.9)) for table in ("leaderboard", "benchmark_audit"))
    with pytest.raises(UserError, match="stale"):
        export(Pipeline(), tmp_path / "frozen", None, None)
    pipeline = run("benchmark_audit")
    checked = one(pipeline, "FROM benchmark_audit WHERE topic = 'review' AND threshold = 0.9")
    assert (checked["count"], checked["value"]) == (4, 0.75) and checked["low"] < 0.5

    pipeline = run("benchmark", search={"iterations": 5})
    assert ids[0] in column(pipeline, "SELECT key_point_id FROM verified_key_points WHERE passed")
    assert ids[0] not in column(pipeline, "SELECT key_point_id FROM benchmark")
    sheet.write_text(f"key_point_id,verdict\n{ids[0]},accept\n")
    cli("review", sheet)
    assert ids[0] in column(run("benchmark"), "SELECT key_point_id FROM benchmark")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{},maybe", "not 'maybe'"),
        ("{},accept", "the other verdict"),
        ("1.2E+23,no", "no key point"),
    ],
)
def test_a_faulty_review_is_refused_whole(run, cli, tmp_path, line, cause):
    pipeline = run("benchmark", limit=1)
    point = column(pipeline, "SELECT key_point_id FROM benchmark")[0]
    (sheet := tmp_path / "r.csv").write_text(
        f"key_point_id,verdict\n{point},reject\n{line.format(point)}"
    )
    result = cli("review", sheet)
    assert result.code == 1 and "line 3" in result.err and cause in result.err
    assert column(pipeline, "SELECT count(*) FROM reviews") == [0]


def test_a_frozen_benchmark_scores_as_the_live_one_and_is_never_replaced(
    run, cli, captions, tmp_path, home, scripted
):
    # A frozen benchmark holds no video, so it is scored by the published metric.
    home.settings_file.write_text(f"{home.settings_file.read_text()}evaluation.metric = 'MCTS-VCB'")
    pipeline, out = run("benchmark_audit", search={"second_opinions": 1.0}), tmp_path / "pets-1"
    export(pipeline, out, None, None)
    for threshold in (0.8, 0.9):
        options = captions, "--threshold", threshold, "--format", "json"
        live, frozen = (
            json.loads(cli("evaluate", *options, *more).out) for more in ((), ("--references", out))
        )
        assert live["by_category"] == frozen["by_category"] and frozen["recall"] > 0
        lines = json_lines((out / f"references-0{threshold * 100:.0f}.jsonl").read_text())
        assert [len(lines)] == column(
            pipeline, f"SELECT count(*) FROM benchmark WHERE threshold = {threshold}"
        )
    assert (
        list(lines[0]) == ["index", "category", "key_point", "threshold"] and lines[0]["index"] == 1
    )

    loaded = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "hub"))["test"]
    assert len(loaded) == len(lines) and set(loaded["video_path"]) == {f"{n}.mp4" for n in "abcd"}
    card = (out / "README.md").read_text()
    assert all(
        part in card for part in ("# pets-1", "verifier_2: Hugging", "search.alpha", "agreed on")
    )
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in out.iterdir())
    scripted.calls.clear()
    (home.path / "cache" / "replies.sqlite").unlink()
    cli("evaluate", captions)
    asked = list(scripted.calls)
    cli("evaluate", captions, "--references", out)
    assert scripted.calls == asked != []  # The judge was asked nothing new.
    with pytest.raises(UserError, match="exists already"):
        export(pipeline, out, None, None)


def test_an_adapter_is_ranked_with_its_teachers_unless_it_saw_other_frames(run, tiny_model):
    def settings(frames):
        models = {"tiny": {"name": str(tiny_model), "frames": frames}}
        small = {"test_share": 0.3, "thresholds": [0.8], "training": {"epochs": 1}}
        return small | {"models": models, "roles": {"captioner": "tiny"}}

    run("dpo_checkpoint", **settings(2))
    pipeline = run("leaderboard", **settings(2))
    tuned = one(pipeline, "FROM leaderboard WHERE model = 'dpo' AND category = 'overall'")
    assert tuned["kind"] == "adapter" and tuned["gain"] is not None
    assert any(seat.startswith("verifier_1") for seat in tuned["shared_models"])
    pipeline = run("leaderboard", **settings(3))
    assert column(pipeline, "SELECT DISTINCT model FROM leaderboard") == ["base"]
    assert any("other frames" in reason for reason in column(pipeline, "SELECT reason FROM drops"))


def test_an_earlier_round_is_ranked_on_its_own_base_unless_it_saw_other_frames(run, trained):
    def settings(name, frames=2, **training):
        own = {"models": {"mine": {"name": name, "frames": frames}}, "roles": {"captioner": "mine"}}
        return own | {"test_share": 0.3, "thresholds": [0.8], "training": training}

    [path] = column(run("dpo_checkpoint", **settings("a/old")), "SELECT path FROM dpo_checkpoint")
    pipeline = run("captions", **settings("a/new", start_from=path))
    weights = dict(pipeline.query("SELECT DISTINCT model, weights FROM captions").values())
    assert weights["base"].startswith("a/new@") and weights["dpo-round-1"].startswith("a/old@")
    called = column(pipeline, "SELECT model FROM model_calls WHERE stage = 'captions'")
    assert set(called) == set(weights.values())

    pipeline = run("captions", **settings("a/old", frames=3, start_from=path))
    assert column(pipeline, "SELECT DISTINCT model FROM captions") == ["base"]
    reasons = column(pipeline, "SELECT reason FROM drops")
    assert any("dpo-round-1 adapter was trained on other frames" in each for each in reasons)
