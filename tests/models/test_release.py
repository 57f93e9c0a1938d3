import gc
import weakref
from importlib import import_module

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.models import ModelSettings


def test_a_network_in_a_cycle_is_freed_as_its_pipeline_closes(tiny_model):
    with Pipeline(None, {"device": "cpu"}) as pipeline:
        roles = pipeline.roles
        network = roles.loader.network(
            roles.pins.find(ModelSettings(name=str(tiny_model)), pin=True)
        )
        network.itself, left = network, weakref.ref(network)
        del network
    assert left() is None


def test_a_pipeline_that_loaded_no_weights_collects_nothing(monkeypatch):
    import_module("torch")
    collections = []
    monkeypatch.setattr(gc, "collect", lambda: collections.append(True))
    with Pipeline():
        pass
    assert not collections
