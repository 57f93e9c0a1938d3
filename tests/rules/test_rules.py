import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.rules import grammar
from autocaption_dagster.rules.categoriser import category, fault
from autocaption_dagster.rules.extractor import key_points
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.rules.questioner import questions


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (
            "A gray rabbit with long ears sits on a rock.",
            "There is a rabbit. The rabbit is gray. The rabbit has long ears. "
            "The rabbit sits on a rock. There is a rock.",
        ),
        (
            "A man in a red shirt and jeans is walking. He raises a flag, suggesting a protest.",
            "There is a man. The man is wearing a red shirt. The man is wearing jeans. "
            "The man is walking. The man raises a flag. There is a flag.",
        ),
        (
            "The video shows a woman with dark hair and a man with a beard.",
            "There is a woman. The woman has dark hair. There is a man. The man has a beard.",
        ),
        (
            "In the background, there are two black and white cows, possibly in a barn.",
            "There are two cows. The cows are black and white. "
            "There are two cows in the background.",
        ),
        (
            "The first frame shows a man lifting a cup and putting it on a shelf.",
            "There is a man. The man is lifting a cup. There is a cup. "
            "The man is putting the cup on a shelf. There is a shelf.",
        ),
        (
            "A close-up of a flower with a yellow center. The tree has leaves.",
            "There is a flower. The flower has a yellow center. The shot is a close-up. "
            "There is a tree. The tree has leaves.",
        ),
        (
            "The scene takes place in a room with a glass door.",
            "The scene is set in a room. There is a door. The door is made of glass. "
            "The room has a door.",
        ),
        (
            "The camera stays still throughout the clip.",
            "The camera stays still throughout the video.",
        ),
        ("The scene is filmed from a low angle.", "The scene is filmed from a low angle."),
    ],
)
def test_a_description_is_cut_into_single_facts(text, facts):
    assert key_points(text) == sentences(facts)


@pytest.mark.parametrize(
    "text",
    [
        "There is no dog.",
        "A field without a dog.",
        "A cat is not chasing a dog.",
        "It might be a dog.",
        "A dog is not present.",
        "There is a dog or a cat.",
        "There is a cat or a dog.",
        "The cat never meets a dog.",
        "The yard doesn't have a dog.",
    ],
)
def test_a_denied_or_doubted_thing_is_not_asserted(text):
    assert "There is a dog." not in key_points(text)


@pytest.mark.parametrize(
    ("point", "asked"),
    [
        ("There is a dog.", ["Is there a dog?"]),
        ("The cage is wooden.", ["Is there a cage?", "Is the cage wooden?"]),
        ("A rabbit crawls out of a hole.", ["Does a rabbit crawl out of a hole?"]),
        ("Two birds share a branch.", ["Do two birds share a branch?"]),
        ("The camera pans left.", ["Does the camera pan left?"]),
        ("Somebody fell.", ["Is it true that somebody fell?"]),
    ],
)
def test_a_point_becomes_questions_that_take_nothing_for_granted(point, asked):
    assert questions(point) == asked


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ("The dog is brown.", "appearance"),
        ("The man is wearing a hat.", "appearance"),
        ("The dog is chasing a ball.", "action"),
        ("The man raises a flag.", "action"),
        ("The sky is blue.", "environment"),
        ("The scene is set in a kitchen.", "environment"),
        ("There is a bottle.", "object"),
        ("The cup is on the table.", "object"),
        ("The shot is a close-up.", "camera"),
        ("The camera pans left.", "camera"),
    ],
)
def test_a_good_point_is_kept_in_its_category(point, expected):
    assert (category(point), fault(point)) == (expected, None)


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        ("The garden is serene.", "subjective"),
        ("The man seems tired.", "a guess"),
        ("It is red.", "not self-contained"),
        ("The window has.", "not self-contained"),
        ("From a low angle.", "not self-contained"),
        ("The dog runs, and the cat sleeps.", "not a single fact"),
        ("The object is moving.", "too vague"),
        ("The tree is large.", "too vague"),
        ("The camera captures the scene.", "too vague"),
    ],
)
def test_an_unfit_point_is_dropped_with_a_reason(point, reason):
    assert fault(point) == reason


VOCABULARY = (
    "a the two its dog dogs man shirt red and , with in on of is are has running covered runs "
    'there it they to not camera scene light very dog\'s "SALE" . glass side by'
).split()


@given(st.text() | st.lists(st.sampled_from(VOCABULARY), max_size=14).map(" ".join))
def test_any_text_gives_distinct_points_that_can_be_asked_and_labelled(text):
    points = key_points(text)
    assert len(set(points)) == len(points)
    for point in [*points, text]:
        assert all(question.endswith("?") for question in questions(point))
        assert category(point) in {"appearance", "action", "environment", "object", "camera"}
        assert fault(point) != ""


def test_the_lexicon_is_read_as_textblob_reads_it():
    from textblob.en import lexicon

    assert len(lexicon) > 90_000 and grammar._lexicon() == dict(lexicon.items())
