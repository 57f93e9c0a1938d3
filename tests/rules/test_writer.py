import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.rules.asked import other_language, sentences_asked
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.rules.refiner import RuleRefiner
from autocaption_dagster.rules.writer import write_up
from support import LITTLE, words

FACTS = [
    "A dog moves from left to right.",
    "The camera stays still.",
    "The video is one continuous shot.",
    "There is a brown dog.",
    "There is an animal.",
    "There is a dog with a long tail.",
    "The dog has white paws.",
    "The dog jumps off the sofa.",
    "The scene takes place in a kitchen.",
    "The floor is wet.",
    "The dog does not bark.",
]


def test_a_write_up_tells_what_happens_then_where_and_names_each_thing_once():
    assert write_up(2 * FACTS) == (
        "A brown dog jumps off the sofa and moves from left to right. "
        "The dog has a long tail and white paws. "
        "The scene takes place in a kitchen. The floor is wet. The camera stays still."
    )


def test_each_part_has_one_sentence_before_any_has_two():
    assert write_up(FACTS, 3) == (
        "A brown dog jumps off the sofa and moves from left to right. "
        "The scene takes place in a kitchen. The camera stays still."
    )


def test_what_is_said_of_two_is_not_said_of_one():
    facts = ["A man and a woman are dancing.", "The man is wearing a hat."]
    assert write_up(facts) == "A man and a woman are dancing."


@given(st.lists(st.sampled_from(FACTS), min_size=1), st.integers(1, 4))
def test_a_write_up_keeps_to_its_length_and_adds_no_word(facts, most):
    written = write_up(facts, most)
    assert 1 <= len(sentences(written)) <= most
    assert set(words(written)) <= set(words(" ".join(facts))) | LITTLE | {"and", "has"}
    assert "bark" not in written or "not bark" in written


def test_the_last_sentences_give_way_to_the_length_limit():
    written = asyncio.run(RuleRefiner(None).write_up(FACTS, 15))
    assert written == "A brown dog jumps off the sofa and moves from left to right."


@pytest.mark.parametrize(
    ("prompt", "most"),
    [
        ("Describe it in one or two sentences.", 2),
        ("Use 3 short sentences.", 3),
        ("Describe one thing in detail.", None),
    ],
)
def test_a_prompts_length_is_read(prompt, most):
    assert sentences_asked(prompt) == most


def test_an_english_caption_does_not_answer_a_german_prompt():
    german, english = "Beschreibe das Video in drei Sätzen.", "Describe the video."
    assert other_language(german, "A dog runs on the grass.")
    assert not other_language(german, "Ein Hund läuft über die Wiese.")
    assert not other_language(english, "A cockatoo perches on a gimbal.")
