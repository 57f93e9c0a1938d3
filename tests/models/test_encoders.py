import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.models.local import encoders
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.settings.models import ModelSettings
from support import Scripted


def test_remembered_vectors_equal_fresh_ones_and_are_not_made_twice(monkeypatch):
    made = []

    class Encoder:
        def encode(self, texts, **_):
            made.extend(texts)
            return Scripted().embed(texts)

    monkeypatch.setattr(encoders, "SentenceTransformer", lambda *_, **__: Encoder())
    monkeypatch.setattr(encoders, "_VECTORS_KEPT", 3)
    spec = PinnedModel(ModelSettings(name="embedder"), None, "0")
    embedder = encoders.SentenceEmbedder(spec, torch.device("cpu"))

    @given(st.lists(st.sampled_from(["dog", "cat", "tree", "boat", "snow"]), min_size=1))
    def check(texts):
        assert np.array_equal(embedder.embed(texts), Scripted().embed(texts))
        made.clear()
        embedder.embed(texts)
        assert len(made) == max(len(set(texts)) - 3, 0)

    check()
