import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.models.interface import Reply
from autocaption_dagster.reflection.grounded import GroundedScorer
from autocaption_dagster.reflection.mending import add_mended
from autocaption_dagster.reflection.trajectory import trajectories
from autocaption_dagster.rows import BenchmarkPoint
from autocaption_dagster.rules.trimming import trims
from autocaption_dagster.rules.writer import continuation
from autocaption_dagster.settings.layers import resolve
from support import SENTENCES, words

BENCHMARK = [
    BenchmarkPoint("v", "train", "", text, category, False, clearance=clearance)
    for text, category, clearance in [
        ("A dog moves from left to right.", "action", None),
        ("The camera tilts down.", "camera", None),
        ("The dog has white paws.", "appearance", 2.0),
        ("The dog has a long tail.", "appearance", 0.6),
        ("There is a red ball.", "appearance", 1.5),
    ]
]


@pytest.fixture
def mend(video, roles, scripted):
    def mend(caption, dimension="detailed"):
        async def generate(video, requests):
            return [Reply(caption, False, 1, 1) for _ in requests]

        scripted.generate, roles.measures, settings = generate, False, resolve()
        scorer = GroundedScorer(video, BENCHMARK, roles, settings)
        found = roles.run(trajectories(video, [dimension], roles, scorer, settings))
        roles.run(add_mended(found, scorer))
        assert [r.prompt.write_up for r in found[dimension]] == 4 * [False] + [True]
        return found[dimension][-1].caption

    return mend


def test_a_caption_loses_what_is_refuted_or_guessed_and_gains_sure_points(mend):
    caption = "A dog runs on a lawn, chasing a cat. The sky is clear, suggesting a warm day."
    assert mend(caption) == (
        "A dog runs on a lawn. The sky is clear. "
        "The dog moves from left to right and has white paws."
    )


def test_a_sentence_goes_with_the_one_that_it_leans_on(mend):
    assert mend("A dog sits. A cat sleeps. It has spots.", "main_object") == (
        "A dog sits. The dog moves from left to right and has white paws."
    )


def test_a_measured_camera_move_replaces_an_unproven_one(mend):
    assert mend("The camera follows the path.", "camera") == "The camera tilts down."


def test_nothing_is_made_of_a_wholly_false_caption_with_no_point_to_state(mend):
    assert mend("A purple cat is flying.", "short") is None


def test_no_thing_comes_back_under_another_name():
    facts = ["There is a gray creature.", "A woman waves.", "A man wears a hat."]
    facts += ["There is a blue box."]
    assert continuation(["A man strokes a gray rabbit."], facts) == [
        "The man wears a hat.",
        "There is also a blue box.",
    ]


@pytest.mark.parametrize(
    ("sentence", "longest"),
    [
        ("A boy holds a tool, possibly a saw.", ["A boy holds a tool."]),
        ("In the park, a tall, thin boy runs.", ["In the park, a tall, thin boy runs."]),
        ("The lamp glows, creating a warm light.", ["The lamp glows."]),
        ("It appears to be raining.", []),
    ],
)
def test_a_trim_is_a_whole_sentence_with_no_guess(sentence, longest):
    assert trims(sentence) == longest


@given(st.lists(st.sampled_from([*words(" ".join(SENTENCES)), ",", "and", "while", "not"])))
def test_a_trim_only_ever_leaves_off_the_end(parts):
    sentence = " ".join(parts) + "."
    for trim in trims(sentence):
        assert words(trim) == words(sentence)[: len(words(trim))]
