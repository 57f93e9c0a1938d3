import asyncio

from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.rules.extractor import key_points
from autocaption_dagster.rules.refiner import RuleRefiner
from autocaption_dagster.rules.writer import write_up
from support import LITTLE, words

FACTS = [
    "There is a dog.",
    "The dog is brown.",
    "The dog is fluffy.",
    "There is a dog on a rug.",
    "The dog is holding a ball.",
    "The dog has a long tail.",
    "The ball is orange.",
    "There are two trees.",
    "The trees are tall.",
    "There is grass.",
    "The background is white.",
    'The sign says "Open".',
    "The camera stays still.",
]


def test_facts_about_one_thing_are_said_together():
    assert write_up(FACTS) == (
        "The video shows a fluffy brown dog on a rug, an orange ball, two tall trees, and grass. "
        "The dog is holding a ball, and has a long tail. The background is white. "
        'The sign says "Open". The camera stays still.'
    )


def test_neither_a_thing_nor_a_verb_is_repeated():
    facts = ["There are owls.", "The owl is gray.", "There is a branch.", "There is a tree branch."]
    assert write_up([*facts, "The owl has a beak.", "The owl has orange feet."]) == (
        "The video shows a gray owl and a tree branch. The owl has a beak and orange feet."
    )


@given(st.lists(st.sampled_from(FACTS), min_size=1))
def test_a_write_up_loses_no_word_of_a_fact_and_adds_none(facts):
    glue = LITTLE | {"an", "and", "video", "shows"}
    assert set(words(write_up(facts))) - glue == set(words(" ".join(facts))) - glue


def test_the_extractor_reads_the_facts_back():
    assert set(FACTS[:3] + FACTS[4:11]) <= set(key_points(write_up(FACTS)))


def test_the_last_facts_give_way_to_the_length_limit():
    assert asyncio.run(RuleRefiner(None).write_up(FACTS, 6)) == "The video shows a brown dog."
