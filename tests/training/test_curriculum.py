import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.training.curriculum import in_order, turns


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
    assert in_order(gaps, "descending", 0) == gaps
    assert in_order(gaps, "ascending", 0) == sorted(gaps)
    shuffled = in_order(gaps, "random", 0)
    assert sorted(shuffled) == sorted(gaps)
    assert gaps != shuffled == in_order(gaps, "random", 0) != in_order(gaps, "random", 1)
