import pytest

from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.pipeline.pipeline import Pipeline
from support import KEY


@pytest.fixture
def ask(server, video, monkeypatch):
    """Puts requests, or yes/no questions, to one model on the scripted server."""
    for variable in ("OPENAI_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(variable, KEY)

    def ask(items=1, budget=None, **settings):
        if isinstance(items, int):
            items = [Request("Describe it.", greedy(50), seed) for seed in range(items)]
        model = {"name": "m", "backend": "vllm", "url": server.url} | settings
        with Pipeline(
            None, {"models": {"m": model}, "roles": {"describer": "m"}, "budget": budget}
        ) as p:
            method = (
                p.roles.describer.answer
                if isinstance(items[0], str)
                else p.roles.describer.generate
            )
            return p.roles.run(method(video, items))

    return ask
