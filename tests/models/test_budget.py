import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from support import PAID, column


def spend_all(home, settings):
    """How much one worker gets to spend, in calls that cost half of what is set aside."""
    budget, spent = Pipeline(home, settings | {"budget": 1.0}).roles.loader.budget, []

    async def call():
        async with budget.reserve(0.04) as reservation:
            reservation.cost = 0.02
            spent.append(0.02)

    with suppress(UserError):
        for _ in range(100):
            asyncio.run(call())
    budget.settle()
    return sum(spent)


@pytest.mark.parametrize("place", ["folder", "s3"])
def test_workers_that_share_a_store_share_one_budget(request, tmp_path, place):
    settings = {"store": str(tmp_path / "store")}
    if place == "s3":
        s3 = request.getfixturevalue("s3")
        settings = s3.settings | {"store": s3.address}
    with ThreadPoolExecutor(4) as pool:
        spent = sum(pool.map(lambda name: spend_all(tmp_path / name, settings), "abcd"))
    assert 0.8 < spent <= 1
    assert Pipeline(tmp_path / "e", settings).roles.loader.budget.spent() == pytest.approx(spent)


def test_what_homes_had_spent_by_themselves_is_counted_once(tmp_path):
    settings = {"store": str(tmp_path / "store")}
    for name in "ab":
        (tmp_path / name).mkdir()
        with closing(sqlite3.connect(tmp_path / name / "budget.sqlite")) as database:
            database.execute("CREATE TABLE budget AS SELECT 0.45 AS spent")
    assert Pipeline(tmp_path / "a", settings).roles.loader.budget.spent() == 0.45
    first = spend_all(tmp_path / "a", settings)
    assert first == pytest.approx(0.52) and spend_all(tmp_path / "b", settings) == 0
    spent = [Pipeline(tmp_path / name, settings).roles.loader.budget.spent() for name in "ab"]
    assert spent == pytest.approx([0.97, 1.42])


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_with_no_usage_model_calls_shows_what_the_budget_was_charged(ask, server, usage):
    server.fault = lambda _: {"choices": [{"message": {"content": "A dog."}}], "usage": usage}
    ask(2, budget=9.0, **PAID)
    [cost] = column(Pipeline(), "SELECT sum(cost) FROM model_calls")
    assert cost == pytest.approx(Pipeline().roles.loader.budget.spent()) and cost > 0
