"""The packed paths equal the plain ones on a CUDA card, where other kernels run.

It needs nothing of conftest.py, so `pytest --noconftest` runs it where only torch is at home.
"""

from asyncio import run
from pathlib import Path

import pytest
import torch

import autocaption_dagster
import plain
import tiny
from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.local import decoder
from autocaption_dagster.models.local.features import FeatureCache
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.local.packed import PackedModel
from autocaption_dagster.models.local.plain import PlainModel
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.settings.sampling import Sampling
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.training.dpo import train
from autocaption_dagster.training.packed import Pair, log_probabilities
from autocaption_dagster.video.video import Video

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card"),
    pytest.mark.parametrize("family", tiny.PACKED_VIDEO, scope="module"),
]
CLIPS = sorted(Path(autocaption_dagster.__file__).with_name("samples").glob("*.mp4"))
A, B = map(Video.from_file, CLIPS[:2])
QUESTIONS = ["Is there a dog?", "Is there a dog on a long red bench?", "Does the camera move?"]
PAIRS = [
    Pair(A, "Describe it.", "A white bird looks into the camera.", "A dog runs."),
    Pair(B, "Describe the setting.", "A park.", "A street at night, in the rain."),
]


@pytest.fixture(scope="module")
def folder(family, tmp_path_factory):
    return tiny.write(family, tmp_path_factory.mktemp(family))


@pytest.fixture
def network(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)

    def network(dtype="float32", stock=False):
        settings = ModelSettings(name=str(folder), frames=2, pixels=160 * 90, dtype=dtype)
        cache = FeatureCache(tmp_path / "features", 1e9)
        made = Network(PinnedModel(settings, folder, "0"), torch.device("cuda:0"), cache)
        if stock:
            made.model = plain.load(folder).to(made.device, made.dtype)
        return made

    return network


def test_packed_margins_equal_a_forward_pass_for_each_question(network):
    models = PackedModel(network()), PlainModel(network(stock=True))
    for video, questions in [(A, QUESTIONS), (B, QUESTIONS[:1]), (A, QUESTIONS)]:
        ours, theirs = ([a.margin for a in run(m.answer(video, questions))] for m in models)
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_packed_replies_equal_a_generate_call_for_each_request(network, monkeypatch):
    monkeypatch.setattr(decoder, "_SPARE", 8)  # So that the cache moves.
    models = PackedModel(network()), PlainModel(network(stock=True))
    requests = [Request(q, greedy(n), 0) for q, n in zip(QUESTIONS, [3, 50, 20], strict=True)]
    for video in (A, None, B, A):
        ours, theirs = (run(model.generate(video, requests)) for model in models)
        assert ours == theirs


def test_a_sampled_reply_depends_on_its_seed_and_not_on_its_neighbours(network):
    model = PackedModel(network())
    requests = [Request("Describe it.", Sampling(max_tokens=6), seed) for seed in range(3)]
    together = run(model.generate(A, requests))
    assert len({reply.text for reply in together}) == 3
    assert together == [run(model.generate(A, [request]))[0] for request in requests]


def test_the_packed_dpo_loss_and_its_gradient_equal_the_plain_ones(network):
    ours, theirs, pair = network(), network(stock=True), PAIRS[0]
    weights = [
        n.model.get_decoder().layers[0].self_attn.q_proj.weight.requires_grad_()
        for n in (ours, theirs)
    ]
    scores = [
        log_probabilities(ours.model, Splitter(ours), [pair])[0],
        [
            plain.log_probability(theirs.model, theirs, A, pair.prompt, caption)
            for caption in (pair.chosen, pair.rejected)
        ],
    ]
    losses = [-torch.nn.functional.logsigmoid(0.1 * (won - lost)) for won, lost in scores]
    torch.testing.assert_close(*losses, atol=1e-3, rtol=1e-4)
    gradients = [torch.autograd.grad(*each) for each in zip(losses, weights, strict=True)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_training_in_bfloat16_learns_its_pairs_and_changes_the_replies(network, tmp_path):
    recipe = TrainingSettings(epochs=4, batch_size=1, learning_rate=2e-3)
    row = train(network("auto"), PAIRS, recipe, 0, tmp_path / "run")
    assert (row["accuracy"], row["steps"]) == (1, 8)
    base, tuned = network("auto"), network("auto")
    assert tuned.dtype == torch.bfloat16
    tuned.adapt(tmp_path / "run" / "adapter")
    asked = [Request("Describe it.", greedy(8), 0)]
    assert run(PackedModel(base).generate(A, asked)) != run(PackedModel(tuned).generate(A, asked))
