import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.rows import PreferencePair
from autocaption_dagster.training.curriculum import dpo_examples, turns


@given(st.integers(1, 40), st.integers(1, 17), st.integers(1, 8))
def test_each_step_is_the_mean_over_the_next_batch_however_many_processes(pairs, size, processes):
    dealt = turns(pairs, size, processes)
    a_step = processes * -(-size // processes)
    assert len(dealt) % processes == 0
    steps = [dealt[start : start + a_step] for start in range(0, len(dealt), a_step)]
    for start, step in zip(range(0, pairs, size), steps, strict=True):
        batch = range(start, min(start + size, pairs))
        counted = [turn for turn in step if turn["weight"]]
        assert [turn["position"] for turn in counted] == list(batch)
        assert all(t["weight"] / len(step) == pytest.approx(1 / len(batch)) for t in counted)


def test_the_orders():
    gaps = list(range(20, 0, -1))
    pairs = [
        PreferencePair(gap, "short", "p", "c", "r", gap, 0, gap, False, False, 0) for gap in gaps
    ]

    def met(order, seed=0):
        return [gap for gap, *_ in dpo_examples(pairs, order, seed)]

    assert met("descending") == gaps
    assert met("ascending") == sorted(met("random")) == sorted(gaps)
    assert gaps != met("random") == met("random") != met("random", 1)
