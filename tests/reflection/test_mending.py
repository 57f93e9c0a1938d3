from dataclasses import replace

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
        "There is also a blue box.",
        "The man wears a hat.",
    ]


def test_what_travels_is_not_named_again():
    facts = ["A red kite moves from left to right.", "There is a red kite."]
    assert continuation(["The sky is clear."], facts) == facts[:1]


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


def test_a_full_caption_gives_up_its_last_sentence_to_what_happens(mend):
    assert mend("A dog sits. The sky is clear.", "main_object") == (
        "A dog sits. The dog moves from left to right and has white paws."
    )


@pytest.mark.parametrize(
    ("opening", "told"),
    [
        (
            "A person waits.",
            "The person moves from right to left and leaves the frame at the left.",
        ),
        (
            "A man and a woman wait by a person.",
            "A woman moves from right to left and leaves the frame at the left.",
        ),
        ("A bus waits.", "A woman moves from right to left and leaves the frame at the left."),
    ],
)
def test_what_travels_takes_the_captions_name_only_where_that_is_clear(opening, told):
    facts = ["A woman leaves the frame at the left.", "A woman moves from right to left."]
    assert continuation([opening], facts) == [told]


def test_other_points_do_not_make_up_for_a_measured_one(video, roles):
    looks = [f"The dog has {n} spots." for n in "two three four five six seven".split()]
    points = [BenchmarkPoint("v", "train", "", text, "appearance", False) for text in looks]
    points += [replace(BENCHMARK[0], origin="measured")]
    scorer = GroundedScorer(video, points, roles, resolve())
    still = "The dog has two three four five six seven spots."

    def score(caption):
        return roles.run(scorer.score({"main_object": caption}))["main_object"].score

    assert (score(still), score(f"{still} {BENCHMARK[0].text}")) == (80, 100)


def test_an_unproven_cut_is_unsound_unless_the_prompt_asks_about_the_camera(video, roles):
    scorer, texts = GroundedScorer(video, [], roles, resolve()), ["The camera follows a dog."]
    assert roles.run(scorer.unsound([*texts, "A dog runs."], "detailed")) == set(texts)
    assert not roles.run(scorer.unsound(texts, "camera"))


def test_only_a_caption_on_the_camera_gains_what_the_camera_does(mend):
    assert "camera" not in mend("A dog runs.")


def test_a_short_caption_is_scored_on_all_the_points_if_no_overall_node_gave_one(video, roles):
    scorer = GroundedScorer(video, BENCHMARK, roles, resolve())
    assert len(scorer.points("short")) == len(BENCHMARK)
    one = [*BENCHMARK[1:], replace(BENCHMARK[0], overall=True)]
    assert replace(scorer, benchmark=one).points("short") == [BENCHMARK[0].text]


def test_two_travellers_do_not_become_one_person():
    facts = ["A woman moves from right to left.", "A man moves from left to right."]
    assert continuation(["A person stands on a wall."], facts) == facts


def test_a_caption_of_one_thing_does_not_gain_where_another_goes(mend):
    assert mend("A bench stands on a lawn.", "main_object") == "A bench stands on a lawn."
