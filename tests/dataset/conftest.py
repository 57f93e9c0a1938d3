import pytest

from autocaption_dagster.pipeline import checkpoint


@pytest.fixture
def trained(monkeypatch):
    """Training writes an adapter's files, and loads no weights."""

    def train(build, spec, examples, settings, work, start):
        (work / "adapter").mkdir(parents=True)
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            (work / "adapter" / name).write_text("{}")
        return {"pairs": len(examples)}

    monkeypatch.setattr(checkpoint, "_train", train)
