import pytest

import support
from autocaption_dagster.models.interface import Reply
from autocaption_dagster.protocols import Assessment
from autocaption_dagster.reflection.grounded import GroundedScorer
from autocaption_dagster.reflection.trajectory import trajectories
from autocaption_dagster.rows import BenchmarkPoint
from autocaption_dagster.settings.layers import resolve

ONE_SENTENCE = {"dimensions": {"place": {"prompt": "One sentence.", "categories": ["environment"]}}}
PAPERS = resolve({"reflection": {"write_up": False}})
BENCHMARK = [
    BenchmarkPoint("v", "train", "", "There is a dog.", "object", overall=True),
    BenchmarkPoint("v", "train", "", "The dog is brown.", "appearance", overall=False),
    BenchmarkPoint("v", "train", "", "The dog is running.", "action", overall=False),
    BenchmarkPoint("v", "train", "", "The grass is green.", "environment", overall=False),
]


class GivenScores:
    def __init__(self, scores):
        self.scores = iter(scores)

    async def score(self, captions):
        missing = [f"Point {number}." for number in range(20)]
        scores = {dimension: next(self.scores) for dimension in captions}
        return {d: None if s is None else Assessment(s, "", missing) for d, s in scores.items()}


def follow(scores, video, roles):
    return roles.run(trajectories(video, ["short"], roles, GivenScores(scores), PAPERS))["short"]


@pytest.mark.parametrize(
    ("scores", "branches"),
    [
        ([90], "initial"),
        ([10, 95], "initial refine"),
        ([10, 10, 5, 20, 30, 99], "initial refine refine reflect refine"),
        ([0, None, 90], "initial refine"),
    ],
)
def test_a_fall_leads_to_reflection_and_the_stop_rule_ends_it(scores, branches, video, roles):
    assert [round_.prompt.branch for round_ in follow(scores, video, roles)] == branches.split()


def test_reflection_undoes_the_edit_that_hurt_and_tries_another(video, roles):
    _, hurt, after = (round_.prompt for round_ in follow([50, 40, 90], video, roles))
    assert hurt.facts and after.facts
    assert all(fact in hurt.text and fact not in after.text for fact in hurt.facts)
    assert "Undo" in after.reasoning


def assess(dimension, text, video, roles):
    settings = resolve({"reflection": {"brief": False, "grounded": {"short_words": 4}}})
    scorer = GroundedScorer(video, BENCHMARK, roles, settings)
    return roles.run(scorer.score({dimension: text}))[dimension]


def test_the_grounded_score_is_the_f1_of_what_holds_and_what_is_covered(video, roles):
    # Holding: the brown dog by the benchmark, the tree by the verifiers. The cat is false.
    found = assess(
        "main_object", "There is a brown dog. There is a tree. There is a cat.", video, roles
    )
    precision, recall = (1 + 1 - 1) / 3, (0.25 + 1) / (0.25 + 1 + 2)
    assert found.score == pytest.approx(200 * precision * recall / (precision + recall), abs=0.01)
    assert found.suggestion == "Missing: The dog is running. Not seen in the video: There is a cat."


def test_each_dimension_is_scored_on_its_own_points(video, roles):
    scores = {
        d: assess(d, "The grass is green.", video, roles).score
        for d in ("background", "detailed", "short")
    }
    assert scores == {"background": 100, "detailed": 38.1, "short": 0}


def test_a_short_caption_loses_score_for_its_length(video, roles):
    assert assess("short", "There is a dog.", video, roles).score == 40  # It is only a name.
    assert assess("short", "There is a dog. There is a dog.", video, roles).score == 20


@pytest.mark.parametrize(
    ("text", "cut", "failed", "rounds"),
    [("", False, "captioner", 1), ("a dog " * 40, True, "captioner", 1), ("A dog", True, None, 5)],
)
def test_an_empty_looping_or_cut_caption_has_no_score(
    text, cut, failed, rounds, video, roles, scripted
):
    async def generate(video, requests):
        return [Reply(text, cut, 1, 1) for _ in requests]

    scripted.generate = generate
    found = [(round_.assessment.score, round_.failed) for round_ in follow([], video, roles)]
    assert found == rounds * [(None, failed)]


def test_a_dimension_without_points_is_skipped_and_counted(run, monkeypatch):
    monkeypatch.setattr(support, "FALSE", {"camera", "shot"})
    pipeline = run(search={"iterations": 1})
    [(trajectories,)] = pipeline.query(
        "SELECT count(*) FROM reflection_trajectories WHERE step = 0"
    ).values()
    [(skipped,)] = pipeline.query(
        "SELECT sum(count) FROM drops WHERE reason LIKE 'no key points%'"
    ).values()
    assert skipped >= 3 * 2
    assert trajectories + skipped == 3 * 5 * 2


def test_a_caption_loses_score_for_more_sentences_than_its_prompt_asks(video, roles):
    scorer = GroundedScorer(video, BENCHMARK, roles, resolve(ONE_SENTENCE))
    once, twice = (
        roles.run(scorer.score({"place": count * "The grass is green. "}))["place"]
        for count in (1, 2)
    )
    assert (once.score, twice.score, twice.too_long) == (100, 50, True)
