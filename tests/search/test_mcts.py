from collections import Counter
from math import sqrt
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.models.interface import Answer, Reply
from autocaption_dagster.roles import Verifier
from autocaption_dagster.search.actions import Actions
from autocaption_dagster.search.mcts import search
from autocaption_dagster.search.tree import Tree
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.search import SearchSettings
from support import FALSE

SETTINGS = SearchSettings(iterations=25, short_questions=4, alpha=0.4, beta=0.7)


def test_stored_q_and_visits_follow_from_the_formulas(run, scripted):
    settings = {"alpha": 0.4, "beta": 0.7, "iterations": 8, "checklist": []}
    pipeline = run("mcts_trees", search=settings)
    nodes = {(n["video_id"], n["node_id"]): n for n in pipeline.query("FROM mcts_trees").rows()}
    assert len(nodes) == 4 * (1 + 1 + 2 * 8)
    for (video, number), node in nodes.items():
        children = [n for n in nodes.values() if (n["video_id"], n["parent_id"]) == (video, number)]
        if children:
            assert len(children) == (1 if node["action"] == "root" else 2)
            assert node["q"] == pytest.approx(fmean(child["q"] for child in children))
            assert node["visits"] == 1 + sum(child["visits"] for child in children)
        else:
            assert node["q"] == pytest.approx(0.4 ** (1 - node["mc"]) * 0.7 ** node["sm"])
            assert node["visits"] == 0
        if node["key_points"]:
            assert node["mc"] == fmean(point["passed"] for point in node["key_points"])
        path, above = [], node
        while above := nodes.get((video, above["parent_id"])):
            path += filter(None, [above["text"]])
        if path:
            own, *earlier = scripted.embed([node["text"], *path])
            assert node["sm"] == pytest.approx(fmean(own @ other for other in earlier))


@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=12), st.floats(0, 2)
)
def test_selection_takes_the_leaf_with_the_highest_puct_score(values, c):
    tree, leaf = Tree(), None
    for pair in values:
        leaf = tree.select(c)
        for q in pair:
            tree.add(leaf, "spatial").q = q
        tree.back_up(leaf)
        scores = {n: n.q + c * sqrt(n.parent.visits) for n in tree.nodes if not n.children}
        assert scores[tree.select(c)] == max(scores.values())
    assert tree.root.visits == len(values)


def test_all_six_actions_are_used_and_overall_only_under_the_root(video, roles):
    tree = roles.run(search(video, roles, SETTINGS, seed=0))
    actions = {node.action for node in tree.nodes[1:]}
    assert actions == {"overall", "detail", "temporal", "spatial", "background", "camera"}
    assert [node for node in tree.nodes if node.action == "overall"] == tree.root.children


def test_the_detail_action_is_drawn_with_double_weight(video, roles):
    tree = Tree()
    first = Counter(
        Actions(tree, video, roles, SETTINGS, s)._draw(tree.root)[0] for s in range(3000)
    )
    assert first["detail"] / 3000 == pytest.approx(2 / 6, abs=0.03)
    assert first["camera"] / 3000 == pytest.approx(1 / 6, abs=0.03)


def test_a_detail_is_verified_before_it_is_described_and_then_counts_as_covered(
    video, roles, scripted
):
    tree = roles.run(search(video, roles, SETTINGS, seed=0))
    details = [node.detail for node in tree.nodes if node.action == "detail"]
    assert len(set(details[:2])) == 2
    assert not FALSE & set(details)
    prompts = [request.prompt for method, _, request in scripted.calls if method == "generate"]
    told = [prompt.partition("Leave out: ")[2][:-1] for prompt in prompts if "Leave out" in prompt]
    covered = list(dict.fromkeys(filter(None, details)))
    assert told and all(names.split(", ") == covered[: names.count(",") + 1] for names in told)
    assert any(prompt.startswith(f"What color is the {details[0]}") for prompt in prompts)


def test_an_action_asks_each_of_its_short_questions_before_it_rests(video, roles, scripted):
    tree = roles.run(search(video, roles, SETTINGS, seed=0))
    prompts = Counter(
        request.prompt for method, _, request in scripted.calls if method == "generate"
    )
    assert {prompts[q["ask"]] for q in roles.prompts["actions"]["short"]["spatial"]} == {1}
    assert sum(node.action == "camera" for node in tree.nodes) == 1


def test_the_unfinished_sentence_of_a_cut_reply_is_left_out(video, roles, scripted):
    async def cut(video, requests):
        return [Reply("There is a dog. There is a tree with a", True, 1, 1) for _ in requests]

    scripted.generate = cut
    tree = roles.run(search(video, roles, SearchSettings(iterations=1), seed=0))
    assert tree.nodes[1].text == "There is a dog."


def test_a_point_needs_every_verifier_to_accept_every_question(video, roles):
    class Denies:
        def __init__(self, words):
            self.words = words

        async def answer(self, video, questions):
            return [
                Answer(True, 1.0 if self.words in question else 3.0, 1) for question in questions
            ]

    roles.verifiers = [
        Verifier("a", Denies("there a cage"), 1.0),
        Verifier("b", Denies("red"), 2.0),
    ]
    points = roles.run(
        verify(["The cage is wooden.", "The dog is red.", "The dog is brown."], video, roles)
    )
    assert [[verdict.accepted for verdict in point.verdicts] for point in points] == [
        [False, True],
        [True, False],
        [True, True],
    ]
    assert [point.passed for point in points] == [False, False, True]
