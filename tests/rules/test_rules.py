import re
from time import process_time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autocaption_dagster.rules import grammar
from autocaption_dagster.rules.categoriser import category, fault
from autocaption_dagster.rules.extractor import (
    by_sentence,
    key_points,
    single_facts,
    subject_of,
    things_in,
)
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.rules.questioner import questions


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        (
            "A red cup stands on the shelf.",
            "A red cup stands on the shelf. There is a red cup.",
        ),
        (
            "A gray rabbit with long ears sits on a rock.",
            "A gray rabbit with long ears sits on a rock. A gray rabbit sits on a rock. "
            "There is a gray rabbit with long ears. There is a gray rabbit.",
        ),
        (
            "A man who is wearing a red hat rides a bike.",
            "A man is wearing a red hat. A man rides a bike.",
        ),
        (
            "The man is walking. He raises a flag, suggesting a protest.",
            "The man is walking. The man raises a flag. "
            "The man raises a flag, suggesting a protest.",
        ),
        (
            "The video shows a woman with dark hair and a man with a beard.",
            "There is a woman with dark hair. There is a man with a beard.",
        ),
        (
            "In the background, there are two black and white cows, possibly in a barn.",
            "There are two black and white cows in the background. "
            "There are two black and white cows. "
            "There are two black and white cows in the background, possibly in a barn.",
        ),
        (
            "The first frame shows a man lifting a cup and putting it on a shelf.",
            "A man is lifting a cup. A man is putting the cup on a shelf.",
        ),
        (
            "A close-up of a flower. The tree has leaves.",
            "There is a flower. The shot is a close-up. The tree has leaves.",
        ),
        (
            "The cow stands in a field with a barn behind it.",
            "The cow stands in a field with a barn behind it. The cow stands in a field.",
        ),
        (
            "The car turns left and disappears behind the barn, while the crowd waves its flags.",
            "The car turns left. The car disappears behind the barn. The crowd waves its flags.",
        ),
        (
            "The boy, holding a kite, ran across the yard, with the dog following.",
            "The boy is holding a kite. The boy ran across the yard. The dog is following.",
        ),
        (
            "The woman wears a scarf and boots. The box is flat and heavy.",
            "The woman wears a scarf. The woman wears boots. The box is flat. The box is heavy.",
        ),
        (
            "The video shows a field, transitioning to a harbour.",
            "There is a field. The scene is transitioning to a harbour.",
        ),
        (
            "The boy drops the jar, resulting in a puddle.",
            "The boy drops the jar. The boy drops the jar, resulting in a puddle.",
        ),
        ("The road is wet, suggesting rain.", "The road is wet. The road is wet, suggesting rain."),
        (
            "The van is white with a dented door.",
            "The van is white. The van has a dented door.",
        ),
        (
            "On the left, there is a girl wearing a scarf.",
            "There is a girl on the left. A girl is wearing a scarf.",
        ),
        (
            "The boy kicks a ball, the keeper dives to the left but misses.",
            "The boy kicks a ball. The keeper dives to the left. The keeper misses.",
        ),
        ("The sign says 'Stop'. The dog barks.", "The sign says 'Stop'. The dog barks."),
        ("It is wet and nothing is moving.", "It is wet and nothing is moving."),
        ("One dog barks.", "One dog barks."),
        ("A cute puppy sleeps.", "A puppy sleeps."),
        ("The cat sleeps, and the dog does not bark.", "The cat sleeps. The dog does not bark."),
    ],
)
def test_a_description_is_cut_into_its_own_clauses_and_the_smaller_facts(text, facts):
    assert key_points(text) == sentences(facts)


@pytest.mark.parametrize(
    "text",
    [
        "Nobody handles the ornament.",
        "The scene is filmed from a low angle.",
        "The dog does not bark and run.",
        "In the first frame, there is no dog.",
        "It seems that a dog barks and a cat runs.",
        "If the dog barks, the cat runs.",
        "The girl tries to stand and grab the rope.",
        "The flag is black and white.",
        "The sign says 'Stop, and wait'.",
        "The girl picks up and throws a ball.",
        "The girl looks at and talks to a boy.",
        "The hand lets go and withdraws.",
        "The girl is dressed in a hat, brown boots, and carries a bag.",
        "The first step is stretching while lying on a mat.",
        "The woman in green clothes opens her mouth.",
        "The woman looks at her phone, smiles, and types a message.",
    ],
)
def test_a_sentence_that_cannot_be_cut_safely_is_kept_whole(text):
    assert key_points(text) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "There is no dog.",
        "A field without a brown dog.",
        "A cat is not chasing a brown dog.",
        "It might be a brown dog.",
        "A dog is not present.",
        "There is a dog or a cat.",
        "There is a cat or a dog.",
        "The cat never meets a brown dog.",
        "The yard doesn't have a dog.",
        "The girl looks for a brown dog.",
        "The girl pretends to hold a brown dog.",
        "The girl dreams that a cat sleeps and a dog barks.",
    ],
)
def test_a_denied_or_doubted_thing_is_not_asserted(text):
    assert not {"There is a dog.", "There is a brown dog.", "A dog barks."} & set(key_points(text))


@pytest.mark.parametrize(
    ("text", "unsaid"),
    [
        ("The camera cuts to two guards, holding their hats.", "The camera is holding"),
        ("The girl waves at a boy, holding his kite.", "The girl is holding"),
        ("The shot opens on a crow. It spreads its wings.", "The shot spreads"),
        ("A monkey grabs a pear and climbs a tree, eating it.", "eating the tree"),
        ("The shed has a flat roof, and its rows of windows shine.", "The shed has its"),
        ("They open the gate, situated on the left.", "They situated"),
        ("The robot has a steel frame and a large, glowing eye.", "is glowing"),
    ],
)
def test_words_are_not_given_to_the_wrong_thing(text, unsaid):
    assert unsaid not in " ".join(key_points(text))


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("A man lifts a cup. He smiles.", "The man smiles."),
        ("A man greets a boy. He smiles.", "He smiles."),
        ("A man waves. She smiles.", "She smiles."),
        ("A dog chases a cat. It jumps.", "It jumps."),
        ("A dog sleeps. It is raining.", "It is raining."),
        ("Two birds sing. They fly away.", "Two birds fly away."),
    ],
)
def test_a_pronoun_is_replaced_only_where_one_thing_can_be_meant(text, last):
    *_, (_, statements) = by_sentence(text)
    assert statements[0] == last


@pytest.mark.parametrize(
    ("sentence", "subject"),
    [
        ("A man in a dark jacket is walking.", "a man in a dark jacket"),
        ("The orange cat sleeps on a sofa.", "an orange cat"),
        ("The two boys wearing hats run.", "two boys wearing hats"),
        ("There is an ambulance.", "an ambulance"),
        ("A person walking down a street.", "a person"),
        ("The object is moving.", None),
        ("It moves.", None),
        ("Nobody moves.", None),
        ("", None),
    ],
)
def test_the_subject_keeps_its_modifiers_and_is_indefinite(sentence, subject):
    assert subject_of(sentence) == subject


def test_things_are_what_one_could_point_at():
    text = "In the background, an old ambulance passes two garden chairs on the grass."
    assert [(thing.is_there, thing.kind_of_thing) for thing in things_in(text)] == [
        ("There is an ambulance.", "ambulance"),
        ("There are garden chairs.", "chair"),
        ("There is grass.", "grass"),
    ]


@pytest.mark.parametrize(
    ("point", "asked"),
    [
        ("There is a dog.", "Is there a dog?"),
        ("The cage is wooden.", "Is there a cage? Is the cage wooden?"),
        ("A red cup stands there.", "Is there a red cup? Does a red cup stand there?"),
        ("A fox crawls out of a hole.", "Is there a fox? Does a fox crawl out of a hole?"),
        ("Two birds share a branch.", "Are there two birds? Do two birds share a branch?"),
        ("The camera pans left.", "Does the camera pan left?"),
        ("The camera tilts and zooms in.", "Does the camera tilt and zoom in?"),
        ("The camera pans as a bus passes.", "Does the camera pan as a bus passes?"),
        ("Somebody fell.", "Is it true that somebody fell?"),
        ("There is no red cup.", "Is it true that there is no red cup?"),
        ("The dog is not visible.", "Is it true that the dog is not visible?"),
        ("The dog is not running.", "Is there a dog? Is it true that the dog is not running?"),
    ],
)
def test_a_point_becomes_questions_that_take_nothing_for_granted(point, asked):
    assert questions(point) == sentences(asked)


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ("The dog is brown.", "appearance"),
        ("The man is wearing a hat.", "appearance"),
        ("There is a brown dog.", "appearance"),
        ("The dog is chasing a ball.", "action"),
        ("The man raises a flag.", "action"),
        ("A man jumps off the roof.", "action"),
        ("A man does a backflip.", "action"),
        ("A woman walks from right to left.", "action"),
        ("A person enters from the left.", "action"),
        ("A man stands up.", "action"),
        ("A man is standing in a hall.", "object"),
        ("The shelf features two vases.", "object"),
        ("The sky is blue.", "environment"),
        ("The scene is set in a kitchen.", "environment"),
        ("There is an ambulance.", "object"),
        ("The cup is on the table.", "object"),
        ("A cup stands on the shelf.", "object"),
        ("The door is in the background.", "object"),
        ("The shot is a close-up.", "camera"),
        ("The camera pans to the left.", "camera"),
        ("The camera does not move.", "camera"),
        ("The camera stays still throughout the video.", "camera"),
        ("The video is one continuous shot.", "camera"),
    ],
)
def test_a_good_point_is_kept_in_its_category(point, expected):
    assert (category(point), fault(point)) == (expected, None)


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        ("The garden is serene.", "subjective"),
        ("The man seems tired.", "a guess"),
        ("The scene is suggesting rain.", "a guess"),
        ("There is a dog or a cat.", "a guess"),
        ('The sign says "Open".', "quotes text"),
        ("It is red.", "not self-contained"),
        ("A man lifts it.", "not self-contained"),
        ("A boy flies a kite next to it.", "not self-contained"),
        ("The parrot has a red head and a blue tail.", "several colours"),
        ("A red bus passes a blue van.", None),
        ("Another girl is waving.", "not self-contained"),
        ("The scene is focusing on its tail.", "not self-contained"),
        ("There is a tall, white tower with a pointed top stands in a town.", "not self-contained"),
        ("There is a table with a cup on it.", None),
        ("There is a shelf with a few books on a wall.", None),
        ("The window has.", "not self-contained"),
        ("From a low angle.", "not self-contained"),
        ("The dog runs, and the cat sleeps.", "not a single fact"),
        (f"The dog runs{' past a tree' * 5}.", "not a single fact"),
        ("There are lines.", "too vague"),
        ("The object is moving.", "too vague"),
        ("The tree is large.", "too vague"),
        ("There is a blue tint.", "too vague"),
        ("There is a long tail.", "too vague"),
        ("The trunk has a thick trunk.", "too vague"),
        ("The plants have a variety of shapes.", "too vague"),
        ("The boat is a small boat.", "too vague"),
        ("A lamp is beside the main subject.", "not self-contained"),
        ("The camera captures the scene.", "too vague"),
    ],
)
def test_an_unfit_point_is_dropped_with_a_reason(point, reason):
    assert fault(point) == reason


DOUBTS = "not no never without nobody doesn't possibly might seems".split()
PARTS = (
    "a dog/the man/two red cups/its tail/a close-up of/the video shows/in the first frame/there is/"
    "it/he/they/runs/holds/is/are/has/wearing/covered/jumped/to grab/red/cute/very/dog's/and/and/,/"
    ',/;/or/with/in/on/of/who/which/while/then/suggesting/"SALE"/./side by/the camera/also'
).split("/")
TEXTS = st.lists(st.sampled_from(PARTS + DOUBTS), max_size=14).map(" ".join)
SUBJECTS = ["a dog", "the man in a red hat", "two cups", "he", "nobody", "a boy without shoes"]
PREDICATES = (
    "runs/holds a red cup/is red and flat/is not wearing a hat and a scarf/never stops/"
    "doesn't move/has no tail/is possibly sleeping/sits on a rug with no shoes/might fall"
).split("/")
TAILS = ["", "", ", holding a cup", ", not moving", ", with no hat", " and waves", " or sleeps"]
CLAUSES = st.tuples(*map(st.sampled_from, (SUBJECTS, [" "], PREDICATES, TAILS))).map("".join)
PROSE = st.builds(
    lambda opening, link, clauses: opening + link.join(clauses) + ".",
    st.sampled_from(["", "In the first frame, ", "On the left, ", "The video shows "]),
    st.sampled_from([", and ", " while ", " and ", ", ", ". "]),
    st.lists(CLAUSES, min_size=1, max_size=3),
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text() | TEXTS | PROSE)
def test_any_text_gives_distinct_points_that_can_be_asked_and_labelled(text):
    points = key_points(text)
    assert len(set(points)) == len(points) and bool(points) == bool(sentences(text))
    assert subject_of(text) != "" and all(thing.is_there for thing in things_in(text))
    for point in [*points, text]:
        assert all(question.endswith("?") for question in questions(point))
        assert category(point) in {"appearance", "action", "environment", "object", "camera"}
        assert fault(point) != ""


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(TEXTS | PROSE)
def test_a_negation_or_a_hedge_stays_with_all_that_follows_it(text):
    for sentence, statements in by_sentence(text):
        if doubted := re.search(rf"\b(?:{'|'.join(DOUBTS)})\b.*", sentence):
            scope = re.findall(r"\w+", doubted[0].lower())
            said = (re.findall(r"\w+", statement.lower()) for statement in statements)
            assert any(words[-len(scope) :] == scope for words in said)


@pytest.mark.parametrize(
    "unit",
    [
        "a dog and ",
        "a dog runs, ",
        "red, ",
        "a red cup on ",
        "ab",
        " ",
        "“",
        "'a ",
        "a-",
        "cup of ",
    ],
)
@pytest.mark.parametrize(("count", "repeats"), [(10, 18), (1, 10_000)])
def test_time_is_linear_in_the_length_of_odd_text(unit, count, repeats):
    def seconds(count, repeats):
        text = " ".join(f"The dog{count}x{n} sees {unit * repeats}it." for n in range(count))
        start = process_time()
        for point in key_points(text):
            questions(point), category(point), fault(point)
        return process_time() - start

    seconds(1, 1)  # Reads the lexicon.
    tenth = seconds(1, repeats if count > 1 else repeats // 10)
    assert seconds(count, repeats) < 30 * tenth + 0.1


def test_the_lexicon_is_read_as_textblob_reads_it():
    from textblob.en import lexicon

    assert len(lexicon) > 90_000 and grammar._lexicon() == dict(lexicon.items())


def test_a_caption_is_scored_on_each_thing_and_quality_that_it_asserts():
    facts = single_facts("A woman lifts a tall vase. She does not drop a red cup.")
    assert {"A woman lifts a tall vase.", "There is a vase.", "The vase is tall."} < set(facts)
    assert [fact for fact in facts if "cup" in fact] == ["The woman does not drop a red cup."]


@pytest.mark.parametrize("text", ["A single tightly wound coil turns.", "A leafless, bent oak."])
def test_an_adjective_is_never_a_thing(text):
    assert not {"There is a single.", "There is a leafless."} & set(single_facts(text))


def test_each_claim_behind_one_hedge_counts_and_stays_a_guess():
    facts = single_facts("Perhaps a dog barks and a cat sleeps.")
    assert {"Perhaps a dog barks.", "Perhaps a cat sleeps."} < set(facts)
    assert all(fact.startswith("Perhaps") for fact in facts)
