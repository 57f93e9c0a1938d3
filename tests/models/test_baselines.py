"""A ratio from perf/speed means something only if both sides do the same work."""

from asyncio import run
from importlib import import_module
from pathlib import Path

import pytest

import plain
from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.local.packed import PackedModel

PROMPTS = ["Is there a dog?", "Is there a dog on a long red bench?", "Why?"]


@pytest.mark.parametrize("peer", ["PaddedBatches", "CachedPrefix", "StockBatches"])
@pytest.mark.parametrize("family", ["smolvlm", "qwen2_5_vl"])
def test_padded_batches_give_our_margins_and_replies(
    peer, tiny_network, tiny_model, video, monkeypatch
):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    stock = tiny_network()
    stock.model = plain.load(tiny_model)
    sides = PackedModel(tiny_network()), getattr(import_module("perf.speed.baselines"), peer)(stock)
    if peer != "StockBatches":  # It only writes captions.
        ours, theirs = ([a.margin for a in run(side.answer(video, PROMPTS))] for side in sides)
        assert ours == pytest.approx(theirs, abs=1e-4)
    requests = [Request(prompt, greedy(n), 0) for prompt, n in zip(PROMPTS, [3, 9, 5], strict=True)]
    for seen in (video, None):
        ours, theirs = ([r.text for r in run(side.generate(seen, requests))] for side in sides)
        assert ours == theirs
