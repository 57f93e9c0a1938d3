"""A search asks no more than it needs to, and finds the same."""

from collections import Counter
from math import inf

import pytest

from autocaption_dagster.benchmark.sampling import doubt
from autocaption_dagster.evaluation import audit
from autocaption_dagster.models.interface import Answer, Reply
from autocaption_dagster.roles import Verifier
from autocaption_dagster.rows import Verdict
from autocaption_dagster.search.mcts import search
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.search import BenchmarkSettings, SearchSettings
from support import column

STATEMENTS = [
    f"There are {number} {things}." for number in range(200) for things in ("cups", "hats")
]


class Refuses:
    def __init__(self, word):
        self.word, self.asked = word, []

    async def answer(self, video, questions):
        self.asked += questions
        return [Answer(self.word not in q, -1.0 if self.word in q else 1.0) for q in questions]


def test_the_second_verifier_sees_what_the_first_accepts_and_a_sample_of_the_rest(video, roles):
    def outcomes(share):
        second = Refuses("7")
        verifiers = [Verifier("a", Refuses("hats"), 0), Verifier("b", second, 0)]
        points = roles.run(verify(STATEMENTS, video, roles, verifiers, share))
        return [point.passed for point in points], Counter("hats" in q for q in second.asked)

    (plain, all_asked), (sparing, asked) = outcomes(1), outcomes(0.25)
    assert sparing == plain
    assert all_asked == {False: 200, True: 200}
    assert asked == {False: 200, True: pytest.approx(50, abs=20)}


def test_sparing_the_second_verifier_changes_no_benchmark(run):
    points = "SELECT (video_id, threshold, text) FROM benchmark ORDER BY 1"
    unasked = "SELECT count(*) FROM verified_key_points WHERE verdicts[2].accepted IS NULL"
    found = []
    for share in (0.0, 1.0):
        pipeline = run("benchmark", search={"second_opinions": share}, measure=False)
        found.append((column(pipeline, points), *column(pipeline, unasked)))
    (sparing, spared), (plain, none) = found
    assert sparing == plain and plain and spared > none == 0


def test_the_audit_lets_the_sample_stand_for_what_the_second_verifier_was_spared():
    def answers(first, second):
        return ("a", first), ("b", second)

    seen = {(True, True): 100, (False, True): 6, (False, False): 4, (False, None): 90}
    rows = audit.verifiers(Counter({answers(*pair): n for pair, n in seen.items()}), 0.1)
    assert [(row["subject"], row["value"], "estimated" in row["finding"]) for row in rows] == [
        ("a", 0.5, False),
        ("b", 0.8, True),
        ("a and b", 0.7, True),
    ]


def test_with_no_sample_the_audit_gives_no_figure_for_the_second_verifier():
    seen = {(("a", True), ("b", True)): 8, (("a", False), ("b", None)): 2}
    rows = audit.verifiers(Counter(seen), 0.1)
    assert [(row.get("value"), row["flagged"]) for row in rows] == [
        (0.8, False),
        (None, False),
        (None, False),
    ]


def test_a_point_that_the_first_verifier_refused_alone_is_not_doubtful():
    verdicts = [Verdict("a", False, None, 0).to_row(), Verdict("b", None, None, 0).to_row()]
    assert doubt({"verdicts": verdicts}, BenchmarkSettings()) == inf


@pytest.mark.parametrize(("patience", "iterations"), [(0, 12), (2, 5), (3, 6)])
def test_a_search_stops_once_it_has_stopped_finding_things(
    patience, iterations, video, roles, scripted
):
    things = iter(["dog", "tree", "bench", "fence"])  # The overall node's, and three iterations'.

    async def generate(video, requests):
        naming = "Name one thing" in requests[0].prompt
        thing = "dog" if naming else next(things, "dog")
        return [Reply(f"There is a {thing}. There is a cat.", False, 1, 1) for _ in requests]

    scripted.generate = generate
    tree = roles.run(search(video, roles, SearchSettings(iterations=12, patience=patience), 0))
    assert tree.root.visits == 1 + iterations
