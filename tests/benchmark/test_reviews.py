from random import Random
from statistics import fmean
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from autocaption_dagster.benchmark.key_points import key_point_id
from autocaption_dagster.benchmark.review import Review, keep_reviewed, standing
from autocaption_dagster.benchmark.sampling import Drawn, at_random, random_sample
from autocaption_dagster.rows import Candidate, Verdict
from support import SENTENCES, Scripted

ROLES = SimpleNamespace(embedder=Scripted())


def candidate(text, level, twin=None):
    verdicts, passed = [Verdict("v", True, 1.0, 0.0)], level is not None
    key, twin = key_point_id("v", text), twin and key_point_id("v", twin)
    return Candidate("v", key, 1, False, text, verdicts, 1, "object", passed, None, level, twin)


def review(text, accepted, **more):
    return Review(key_point_id("v", text), "v", text, accepted, category="object", **more)


def kept(threshold, points, log):
    reviews = list(standing(log).values())
    return {row.text for row in keep_reviewed(threshold, points, "test", reviews, ROLES).rows}


texts, levels = st.sampled_from(SENTENCES[:7]), st.sampled_from([None, 0.0, 0.5, 0.85])


@settings(max_examples=60)
@given(
    st.dictionaries(texts, st.tuples(levels, texts)),
    st.lists(st.tuples(texts, st.booleans() | texts, levels), max_size=6),
)
def test_the_last_word_holds_and_thresholds_still_nest(proposed, said):
    points = [candidate(text, *rest) for text, rest in proposed.items()]
    log = [
        review(text, word, level=level)
        if isinstance(word, bool)
        else review(text, False, correction=word)
        for text, word, level in said
        if word != text
    ]
    low, high = kept(0.8, points, log), kept(0.9, points, log)
    assert low <= high
    for last in log[-1:]:
        assert (last.text in high) == last.accepted
        assert last.correction is None or last.correction in high


def test_an_accepted_near_duplicate_comes_in_only_if_its_twin_is_rejected():
    points = [candidate("a", 0.0), candidate("b", 0.85, "a")]
    log = [review("b", True, level=0.85)]
    assert kept(0.8, points, log) == {"a"}
    assert kept(0.8, points, [*log, review("a", False)]) == {"b"}


def test_a_persons_point_displaces_a_models_twin():
    points = [candidate("There is a tall tree.", 0.0), candidate("The grass is green.", 0.1)]
    log = [review("There are tall trees.", True, origin="person")]
    assert kept(0.8, points, log) == {"There are tall trees.", "The grass is green."}


def test_a_random_draw_is_unbiased_after_the_false_points_were_picked_out():
    true = {f"{number}": number >= 120 for number in range(400)}
    picked, estimates = {point for point in true if int(point) < 80}, []
    for seed in range(60):
        sample = at_random(true, picked, 60, seed)
        draws = [Drawn("d", p, "v", 0.9, True, p not in picked) for p in sample]
        answered = Random(seed).sample([p for p in sample if p not in picked], 30)
        estimates.append(fmean(true[p] for p in random_sample(draws, {*picked, *answered}, 0.9)))
    assert abs(fmean(estimates) - 0.7) < 0.03  # Passing over the picked ones would give 0.875.
