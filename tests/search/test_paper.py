"""The `paper` profile is the published method."""

import pytest

from autocaption_dagster import rules
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.rules import categoriser, grammar, questioner
from autocaption_dagster.store.manifest import Partition
from scripted_server import prompt_of
from support import column, on_server


def details(server, videos, profile, named):
    server.fault = lambda request: f" {named}." if "Name one" in prompt_of(request) else None
    with Pipeline(None, on_server(server, profile) | {"search": {"iterations": 6}}) as pipeline:
        pipeline.run(videos, "preference_pairs", limit=1)
    return set(column(pipeline, "SELECT detail FROM mcts_trees WHERE action = 'detail'"))


def test_the_describer_picks_the_detail_and_no_tagger_runs(server, videos, monkeypatch):
    for cached in (grammar.parse, questioner._questions, categoriser.category):
        cached.cache_clear()
    monkeypatch.setattr(grammar, "_tag_alone", None)
    assert details(server, videos, "paper", "a cat's backflip") == {"cat's backflip"}
    assert any("Leave out: cat's backflip." in prompt_of(sent) for sent in server.received)


def test_the_gpu_profile_describes_only_a_detail_that_the_verifiers_see(server, videos):
    assert details(server, videos, "gpu", "a cat") == {None}


@pytest.mark.parametrize("profile", ["gpu", "paper"])
@pytest.mark.parametrize("table", ["mcts_trees", "judgements"])
def test_a_stage_that_finds_sentences_by_rule_has_their_version(monkeypatch, profile, table):
    pipeline = Pipeline(None, {"profile": profile})
    before = pipeline.recipe(Partition(table))
    monkeypatch.setattr(rules, "VERSION", rules.VERSION + 1)
    assert pipeline.recipe(Partition(table)).changes_since(before)


def test_every_point_that_passes_reaches_the_benchmark(server, videos):
    said = "The left ball is red. The right ball is blue."
    server.fault = lambda r: said if "from start to end" in prompt_of(r) else None
    with Pipeline(None, on_server(server) | {"search": {"iterations": 1}}) as pipeline:
        pipeline.run(videos, "benchmark", limit=1)
    kept = column(pipeline, "SELECT DISTINCT text FROM benchmark WHERE text LIKE '%ball is%'")
    assert " ".join(sorted(kept)) == said
