import pytest

from autocaption_dagster.rules.entailment import entails


@pytest.mark.parametrize(
    ("point", "other"),
    [
        ("A tall man is walking in a park.", "There is a man."),
        ("A tall man is walking in a park.", "A person is walking."),
        ("A tall man is walking in a park.", "There is a park."),
        ("There is a small red boat.", "There is a red boat."),
        ("There is a small red boat.", "The boat is red."),
        ("There are pines on the hill.", "There are pines."),
        ("A cook in an apron is slicing bread on a board.", "A cook is slicing bread."),
    ],
)
def test_a_point_entails_its_parts_and_not_the_reverse(point, other):
    assert entails(point, other) and not entails(other, point)


@pytest.mark.parametrize(
    ("point", "other"),
    [
        ("There is no dog.", "There is a dog."),
        ("A dog or a fox is running.", "There is a dog."),
        ("A dog is chasing a cat.", "A cat is chasing a dog."),
        ("A red car is beside a van.", "The van is red."),
        ("A red car is beside a van.", "There is a red van."),
        ("There is a tree.", "There are trees."),
        ("There are two boats.", "There are three boats."),
        ("There is a dog bowl.", "There is a dog."),
        ("A man is holding a dog bowl.", "A man is holding a dog."),
        ("There is a picture of a horse.", "There is a horse."),
        ("A woman is walking.", "A man is walking."),
        ("A man in red is walking.", "A man in blue is walking."),
        ("A man is walking.", "Another man is walking."),
        ("A girl is looking for a ball.", "There is a ball."),
    ],
)
def test_shared_words_are_not_enough(point, other):
    assert not entails(point, other)
