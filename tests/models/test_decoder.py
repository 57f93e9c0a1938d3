"""What a CUDA graph needs of a decoding step, checked without a card."""

from asyncio import run

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import tiny
from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.local import decoder, kernels, packed

REQUESTS = [Request("Describe it.", greedy(n), 0, opening="A" * n) for n in (4, 14)]


class Traced:
    """Like a graph, a trace keeps its tensors and its Python values, and cannot read a tensor."""

    def __init__(self, _):
        self.traces = {}

    def run(self, function, inputs):
        shapes = tuple(tensor.shape for tensor in inputs.values())
        if shapes not in self.traces:
            self.traces[shapes] = make_fx(lambda given: function(**given))(inputs)
            # That is a tensor made from Python's values, which would be copied to the card.
            assert "lift_fresh" not in self.traces[shapes].code
        return self.traces[shapes](inputs)


@pytest.mark.parametrize("family", tiny.PACKED_VIDEO)
def test_recorded_steps_give_the_same_replies(tiny_network, video, monkeypatch):
    monkeypatch.setattr(packed, "halve_weights", lambda _: None)
    monkeypatch.setattr(decoder, "Graphs", Traced)
    monkeypatch.setattr(decoder, "_BLOCK", 8)
    network = tiny_network()
    recorded, direct = packed.PackedModel(network), packed.PackedModel(network)
    for each in recorded._decoders:
        each._recording = True
    seen = video if network.watches else None
    longer = [Request(60 * "Why? ", greedy(3), 0)]  # It makes the keys move.
    for requests in (REQUESTS, longer, REQUESTS[:1]):
        assert run(recorded.generate(seen, requests)) == run(direct.generate(seen, requests))


def test_attention_for_a_few_queries_equals_torchs():
    query, key, value = torch.randn(3, 1, 2, 6, 8, generator=torch.Generator().manual_seed(0))
    mask = torch.full((6, 6), -torch.inf).triu(1)
    torch.testing.assert_close(
        kernels._attend_on_cuda(query, key, value, mask, scale=0.3),
        torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=0.3),
    )
