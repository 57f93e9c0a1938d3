from dataclasses import replace

import pytest

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.evaluation.evaluate import evaluate
from autocaption_dagster.evaluation.grounded import judge_on_video
from autocaption_dagster.evaluation.scores import OVERALL, Reference, Tally
from autocaption_dagster.models.interface import Answer
from autocaption_dagster.rows import ReferencePoint
from support import column

POINTS = [
    ReferencePoint("There is a dog.", "object"),
    ReferencePoint("The dog is brown.", "appearance"),
    ReferencePoint("The dog is running.", "action"),
]


@pytest.fixture
def scores(video, roles, scripted, monkeypatch):
    """The verifiers accept what the script holds true, and are in two minds about a hill."""
    answer = scripted.answer

    async def doubting(video, questions):
        usual = await answer(video, questions)
        return [
            Answer(False, -0.2) if "hill" in q else a for q, a in zip(questions, usual, strict=True)
        ]

    monkeypatch.setattr(scripted, "answer", doubting)

    def scores(caption):
        rows = roles.run(judge_on_video(caption, Reference("v", POINTS), video, roles))
        return Tally.of({"v": rows}, [Reference("v", POINTS)], OVERALL).scores()

    return scores


def test_a_true_statement_costs_nothing_and_a_refuted_one_more_than_an_unknown(scores):
    start = "The dog is brown. The dog is running. The dog is wet."
    endings = ["The grass is green.", "The hill is green.", "The boat is green."]
    found = [scores(f"{start} {ending}")["precision"] for ending in endings]
    assert found == pytest.approx([1, 3.75 / 4, 2 / 4])


def test_a_guess_earns_nothing_and_an_opinion_is_never_supported(scores):
    assert scores("The dog seems tired.")["precision"] == 0
    assert scores("The dog is cute.")["precision"] == 0.75


def test_an_event_earns_more_than_a_quality_and_a_bare_name_little(scores):
    assert scores("There is a dog.")["recall"] == pytest.approx(0.25 / 3.25)
    assert scores("The dog is brown.")["recall"] == pytest.approx(1.25 / 3.25)
    assert scores("The dog is running.")["recall"] == pytest.approx(2.25 / 3.25)


def test_a_caption_of_falsehoods_scores_zero_and_no_less(scores):
    found = scores("The dog is purple. The dog is flying.")
    assert (found["precision"], found["f1"]) == (0, 0)


def test_the_published_metric_asks_no_verifier_and_keeps_its_name(run, scripted):
    run("captions")
    pipeline = run("leaderboard", evaluation={"metric": "MCTS-VCB"})
    assert {method for method, *_ in scripted.calls} == {"entails"}
    assert column(pipeline, "SELECT DISTINCT metric FROM leaderboard") == ["MCTS-VCB"]
    assert column(run("leaderboard"), "SELECT DISTINCT metric FROM leaderboard") == ["grounded"]


def test_a_video_that_cannot_be_decoded_fails_alone(video, roles, scripted):
    def decode(asked):
        if asked.id == "bad":
            raise BadVideo("decoding took more than 120 s")

    scripted.before_call = decode
    videos = {"bad": replace(video, id="bad"), "good": video}
    captions = dict.fromkeys(videos, "There is a dog. There is a tree.")
    references = [Reference(name, POINTS) for name in videos]
    result = roles.run(evaluate(captions, references, "grounded", roles, 1, videos.get))
    assert (result["failed_videos"], result["precision"]) == (["bad"], 1)


def test_what_a_person_rejected_is_refuted_in_scores_and_reflection(built, run, cli, tmp_path):
    supported = "FROM judgements JOIN verified_key_points USING (video_id, text)"
    supported += " WHERE verdict = 'supported' AND text LIKE '%dog%'"
    pipeline = built("leaderboard")
    text = column(pipeline, f"SELECT text {supported} ORDER BY 1")[0]
    points = column(pipeline, f"SELECT key_point_id FROM verified_key_points WHERE text = '{text}'")
    file = tmp_path / "review.csv"
    file.write_text("key_point_id,verdict\n" + "".join(f"{point},reject\n" for point in points))
    assert cli("review", file).code == 0
    run("preference_pairs")
    pipeline = run("leaderboard")
    verdicts = f"SELECT DISTINCT verdict FROM judgements WHERE text = '{text}'"
    assert column(pipeline, verdicts) == ["refuted"]
    told = column(pipeline, "SELECT suggestion FROM reflection_trajectories")
    assert any(text in (each or "").partition("Not seen")[2] for each in told)
