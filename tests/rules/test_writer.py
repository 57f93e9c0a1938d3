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
    "The camera stays still.",
    "There is grass.",
    "There is a red cup.",
    "A cup stands on the shelf.",
    "A red cup stands on the shelf.",
    "The dog jumps off the sofa.",
    "There are two trees.",
]


def test_what_happens_comes_first_and_nothing_is_said_twice():
    assert write_up(2 * FACTS) == (
        "The dog jumps off the sofa. The dog is brown. "
        "A red cup stands on the shelf. There are two trees. There is grass. "
        "The camera stays still."
    )


@given(st.lists(st.sampled_from(FACTS), min_size=1))
def test_a_write_up_loses_no_word_of_a_fact_and_adds_none(facts):
    assert set(words(write_up(facts))) - LITTLE == set(words(" ".join(facts))) - LITTLE


def test_the_extractor_reads_the_facts_back():
    assert set(FACTS[1:]) <= set(key_points(write_up(FACTS)))


def test_the_last_facts_give_way_to_the_length_limit():
    assert asyncio.run(RuleRefiner(None).write_up(FACTS, 6)) == "The dog is brown."
