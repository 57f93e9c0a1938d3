import asyncio
import json
import math
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file

import plain
import tiny
from autocaption_dagster.errors import UserError
from autocaption_dagster.models.local.packed import PackedModel
from autocaption_dagster.models.local.plain import PlainModel
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.training import arguments, dpo
from autocaption_dagster.training import plain as unpacked
from autocaption_dagster.training.packed import Pair, caption_tokens, log_probabilities
from autocaption_dagster.training.processes import Job, train_on
from autocaption_dagster.video.video import Video
from support import column, json_lines

QUICK = TrainingSettings(epochs=2, batch_size=2, learning_rate=1e-3, gradient_checkpointing=False)


@pytest.fixture
def pairs(videos):
    first, second = (Video.from_file(videos / name) for name in ("a.mp4", "b.mp4"))
    return [
        Pair(first, "Describe it.", "A dog runs on the grass.", "A dog sleeps."),
        Pair(second, "Describe it.", "A red wall.", "Snow falls on a boat."),
        Pair(first, "Describe the camera.", "It is still.", "It is still. It pans."),
        Pair(second, "Be brief.", "Red.", "Blue."),
        Pair(first, "Be brief.", "A dog.", "A cat."),
    ]


def with_lora(model):
    torch.manual_seed(0)
    config = LoraConfig(target_modules=dpo._LANGUAGE_MODEL_LAYERS, init_lora_weights=False)
    return get_peft_model(model, config)


def plain_log_probabilities(model, network, pair):
    captions = (pair.chosen, pair.rejected)
    return torch.stack(
        [plain.log_probability(model, network, pair.video, pair.prompt, c) for c in captions]
    )


@pytest.mark.parametrize("family", tiny.PACKED_VIDEO)
def test_packed_log_probabilities_and_gradients_equal_the_plain_ones(
    tiny_network, tiny_model, pairs
):
    network, own = tiny_network(), pairs[::2]
    models = with_lora(network.model), with_lora(plain.load(tiny_model))
    packed = log_probabilities(models[0], Splitter(network), own)
    expected = torch.stack([plain_log_probabilities(models[1], network, pair) for pair in own])
    torch.testing.assert_close(packed, expected, atol=1e-4, rtol=1e-5)

    for scores in (packed, expected):
        (
            -torch.nn.functional.logsigmoid(dpo.reward_margins(scores, expected.detach(), 0.1))
        ).mean().backward()
    ours, theirs = (
        torch.cat([p.grad.flatten() for p in m.parameters() if p.requires_grad]) for m in models
    )
    assert theirs.abs().max() > 1e-3
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("family", ["llava"])
def test_the_plain_path_scores_a_caption_as_the_whole_chat_does(tiny_network, pairs):
    network = tiny_network()
    found = unpacked.log_probabilities(network.model, Splitter(network), pairs[:2])
    expected = [plain_log_probabilities(network.model, network, pair) for pair in pairs[:2]]
    torch.testing.assert_close(found, torch.stack(expected), atol=1e-4, rtol=1e-5)


def test_a_long_caption_counts_to_its_last_word(tiny_network, pairs):
    network, long = tiny_network(), "A dog runs. " * 400
    [(chosen, rejected)] = log_probabilities(
        network.model,
        Splitter(network),
        [replace(pairs[0], chosen=long + "Yes.", rejected=long + "No.")],
    )
    assert abs(chosen - rejected) > 1e-2


def spy_on_training(monkeypatch):
    met, compute_loss = [], dpo.CurriculumTrainer.compute_loss

    def spy(trainer, model, inputs, *args, **options):
        loss = compute_loss(trainer, model, inputs, *args, **options)
        dropout = {
            getattr(m, "p", 0)
            for name, m in model.named_modules()
            if "lora_dropout." in name and m.training
        }
        met.append(
            {"pair": trainer._pairs[inputs["position"]], "loss": loss.item(), "dropout": dropout}
        )
        return loss

    monkeypatch.setattr(dpo.CurriculumTrainer, "compute_loss", spy)
    return met


def test_the_loss_depends_on_the_frames(tiny_network, pairs, tmp_path, monkeypatch):
    met, losses = spy_on_training(monkeypatch), []
    for attempt, video in enumerate([pairs[0].video, pairs[0].video, pairs[1].video]):
        dpo.train(
            tiny_network(), [replace(pairs[0], video=video)], QUICK, 0, tmp_path / str(attempt)
        )
        losses.append(met[-1]["loss"])
    assert losses[0] == losses[1] != losses[2]


@pytest.mark.parametrize(("order", "way"), [("descending", 1), ("ascending", -1)])
def test_the_trainer_meets_the_pairs_in_position_order_in_every_epoch(
    run, tiny_model, monkeypatch, order, way
):
    met = spy_on_training(monkeypatch)
    pipeline = run(
        "dpo_checkpoint",
        thresholds=[0.8],
        roles={"captioner": str(tiny_model)},
        reflection={"write_up": False},  # Which gives more pairs.
        training={"epochs": 2, "lora_dropout": 0.1, "order": order},
    )
    stored = pipeline.query(
        "SELECT video_id, chosen, rejected, gap FROM preference_pairs ORDER BY position"
    )
    in_order = [row[:3] for row in stored.values()][::way]
    gaps = [row[3] for row in stored.values()]
    assert len(set(gaps)) > 4 and gaps == sorted(gaps, reverse=True)
    assert [(m["pair"].video.id, m["pair"].chosen, m["pair"].rejected) for m in met] == 2 * in_order
    assert all(m["dropout"] == {0.1} for m in met)


@pytest.mark.parametrize(
    ("family", "checkpointing"), [("smolvlm", False), ("qwen2_5_vl", True), ("llava", True)]
)
def test_the_saved_adapter_raises_the_margin_by_what_is_reported(
    tiny_network, tiny_model, pairs, tmp_path, checkpointing
):
    network = tiny_network()
    settings = QUICK.model_copy(update={"gradient_checkpointing": checkpointing})
    row = dpo.train(network, pairs, settings, 0, tmp_path / "work")
    base, tuned = (
        plain.load(tiny_model),
        PeftModel.from_pretrained(plain.load(tiny_model), tmp_path / "work/adapter"),
    )
    with torch.no_grad():
        before, after = (
            torch.stack([plain_log_probabilities(m, network, p) for p in pairs])
            for m in (base, tuned)
        )
    assert (row["pairs"], row["steps"]) == (5, 6)
    assert row["margin"] > 0.05
    assert row["margin"] == pytest.approx(
        dpo.reward_margins(after, before, 0.1).mean().item(), abs=1e-4
    )
    assert not [
        name
        for name, _ in tuned.named_parameters()
        if "lora" in name and re.search("vis|connector", name)
    ]


def changed(**settings):
    return QUICK.model_copy(update=settings)


def test_the_losses_are_as_defined(tiny_network, pairs, tmp_path):
    """At the first step the adapter does nothing, so DPO's own term is log 2."""
    network, both = tiny_network(), pairs[:2]
    splitter = Splitter(network)
    per_token = -sum(
        plain_log_probabilities(network.model, network, p)[0].item()
        / len(caption_tokens(splitter, p.chosen))
        for p in both
    ) / len(both)
    for name, settings, expected in [
        ("dpo", {}, math.log(2)),
        ("both", {"likelihood_weight": 0.5}, math.log(2) + 0.5 * per_token),
        ("sft", {"objective": "sft"}, per_token),
    ]:
        row = dpo.train(tiny_network(), both, changed(**settings), 0, tmp_path / name)
        first, second = row["curve_loss"]
        assert first == pytest.approx(expected, abs=1e-3) and second < first
        assert row["curve_accuracy"] is None if name == "sft" else row["curve_accuracy"][1] == 1


def test_two_processes_give_the_batches_and_weights_of_one(tiny_network, pairs, tmp_path):
    """With dropout on, and batches of three and two, the first of which does not divide."""
    network, settings = tiny_network(), changed(batch_size=3, gradient_checkpointing=True)
    job = Job(network.spec, network.features, pairs, settings, 0, tmp_path / "two")
    two = train_on(2 * [network.device], job)
    one = dpo.train(network, pairs, settings, 0, tmp_path / "one")
    for name in ("steps", "margin", "curve_loss", "curve_margin"):
        assert two[name] == pytest.approx(one[name], abs=1e-4)
    weights = [
        load_file(tmp_path / n / "adapter/adapter_model.safetensors") for n in ("one", "two")
    ]
    torch.testing.assert_close(*weights, atol=2e-5, rtol=0)


def test_the_reference_is_computed_once_for_all_runs(tiny_network, pairs, tmp_path, monkeypatch):
    first = dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "first")

    def only_with_an_adapter(model, *others):
        assert isinstance(model, PeftModel)
        return log_probabilities(model, *others)

    monkeypatch.setattr(dpo.packed, "log_probabilities", only_with_an_adapter)
    assert dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "second") == first


def test_in_bfloat16_the_adapter_learns_and_stays_in_float32(tiny_network, pairs, tmp_path):
    network = tiny_network()
    network.model.bfloat16()
    network.dtype = torch.bfloat16
    row = dpo.train(network, pairs[:2], changed(gradient_checkpointing=True), 0, tmp_path)
    weights = load_file(tmp_path / "adapter/adapter_model.safetensors")
    assert row["margin"] > 0.05 and {w.dtype for w in weights.values()} == {torch.float32}


def test_an_unknown_reporter_is_refused_in_one_line(tiny_network, pairs, tmp_path):
    with pytest.raises(UserError, match=r"^training.report_to: abacus is not supported.*$"):
        dpo.train(tiny_network(), pairs, changed(report_to=["abacus"]), 0, tmp_path)


def test_a_single_step_still_trains(tiny_network, pairs, tmp_path):
    settings = QUICK.model_copy(update={"epochs": 1, "batch_size": 16})
    row = dpo.train(tiny_network(), pairs, settings, 0, tmp_path / "work")
    assert row["steps"] == 1 and row["margin"] > 0.01


def test_a_diverged_run_writes_no_adapter(tiny_network, pairs, tmp_path):
    network = tiny_network()
    network.model.get_decoder().norm.weight.fill_(float("nan"))
    with pytest.raises(UserError, match="diverged"):
        dpo.train(network, pairs, QUICK, 0, tmp_path / "work")
    assert not (tmp_path / "work/adapter").exists()


def test_interrupted_training_resumes_from_its_last_save(
    tiny_network, pairs, tmp_path, monkeypatch
):
    monkeypatch.setattr(arguments, "_STEPS_BETWEEN_SAVES", 2)
    undisturbed = dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "whole")
    met, spy = spy_on_training(monkeypatch), dpo.CurriculumTrainer.compute_loss
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            dpo.CurriculumTrainer,
            "compute_loss",
            lambda *a, **k: spy(*a, **k) if len(met) < 8 else 1 / 0,
        )
        dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "work")
    (tmp_path / "work/checkpoint-5").mkdir()  # A save that was killed half way.
    (tmp_path / "work/checkpoint-6").mkdir()  # And one that filled the disk at its very end.
    (tmp_path / "work/checkpoint-6/trainer_state.json").write_text('{\n  "epoch": 1')
    met.clear()
    assert dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "work") == undisturbed
    assert [m["pair"] for m in met] == pairs[2:]


def test_a_fresh_process_loads_the_adapter_with_plain_peft(run, tiny_model):
    pipeline = run("dpo_checkpoint", thresholds=[0.8], roles={"captioner": str(tiny_model)})
    [(path, base)] = pipeline.query("SELECT path, base_model FROM dpo_checkpoint").values()
    script = f"""
from peft import PeftModel
from transformers import AutoModelForImageTextToText
model = PeftModel.from_pretrained(AutoModelForImageTextToText.from_pretrained({base!r}), {path!r})
print(all(weight.any() for name, weight in model.named_parameters() if "lora_B" in name))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


def test_an_adapter_has_its_curves_and_a_card_and_outlives_how_it_was_run(run, tiny_model):
    small = {"thresholds": [0.8], "reflection": {"dimensions": ["detailed"]}}
    small |= {"roles": {"captioner": str(tiny_model)}}
    pipeline = run("dpo_checkpoint", **small, training={"batch_size": 1})
    [row] = pipeline.query("FROM dpo_checkpoint").rows()
    [pairs] = column(pipeline, "SELECT count(*) FROM preference_pairs")
    assert [len(row[f"curve_{name}"]) for name in ("loss", "margin", "accuracy")] == 3 * [pairs]
    card = ModelCard.load(Path(row["path"], "README.md"))
    training, [source] = map(json.loads, re.findall(r"```json\n(.*?)\n```", card.text, re.S))
    assert card.data.library_name == "peft" and training["pairs"] == pairs
    assert training["audit_of_the_pairs"]["median gap"] > 0
    assert source["threshold"] == 0.8 and "verifier_2" in source["models"]["mcts_trees"]

    again = run("dpo_checkpoint", **small, training={"batch_size": 1, "processes": 2})
    assert column(again, "SELECT version FROM dpo_checkpoint") == [row["version"]]


def test_identical_pairs_train_once(run, tiny_model, monkeypatch):
    met = spy_on_training(monkeypatch)
    pipeline = run(
        "dpo_checkpoint", thresholds=[0.998, 0.999], roles={"captioner": str(tiny_model)}
    )
    first, second = pipeline.query("SELECT path, pairs FROM dpo_checkpoint").values()
    assert first == second and len(met) == first[1]
    spent = "SELECT calls FROM model_calls WHERE role = 'trainee' AND seconds > 0"
    assert column(pipeline, spent) == [len(met)]


def test_without_pairs_there_is_no_adapter_and_the_reason_is_given(run, cli, videos):
    pipeline = run("dpo_checkpoint", reflection={"revisions": 0})
    assert not column(pipeline, "SELECT path FROM dpo_checkpoint")
    assert not (pipeline.store.root / "adapters").exists()
    why = "there are no preference pairs to train on"
    assert column(pipeline, "SELECT DISTINCT reason FROM drops WHERE stage = 'dpo_checkpoint'") == [
        why
    ]
    refused = cli("caption", videos / "a.mp4", "--checkpoint", "0.8")
    assert refused.code == 1 and why in refused.err and not json_lines(refused.out)


@pytest.mark.parametrize("family", tiny.PACKED_VIDEO)
def test_the_packed_model_with_an_adapter_equals_plain_peft(
    tiny_network, tiny_model, video, tmp_path
):
    reference, network = tiny_network(), tiny_network()
    reference.model = with_lora(plain.load(tiny_model)).eval()
    reference.model.save_pretrained(tmp_path / "adapter")
    network.adapt(tmp_path / "adapter")
    ours, theirs, base = (
        asyncio.run(model.answer(video, ["Is there a dog?"]))[0].margin
        for model in (PackedModel(network), PlainModel(reference), PackedModel(tiny_network()))
    )
    assert ours == pytest.approx(theirs, abs=1e-4) and ours != pytest.approx(base, abs=1e-2)


def test_a_further_round_starts_from_the_adapter_and_is_held_to_it(
    tiny_network, tiny_model, pairs, tmp_path
):
    dpo.train(tiny_network(), pairs, QUICK, 0, tmp_path / "first")
    start, network = tmp_path / "first/adapter", tiny_network()
    row = dpo.train(network, pairs, QUICK, 0, tmp_path / "second", start)
    adapters = [start, tmp_path / "second/adapter"]
    with torch.no_grad():
        before, after = (
            torch.stack([plain_log_probabilities(model, network, p) for p in pairs])
            for model in (PeftModel.from_pretrained(plain.load(tiny_model), a) for a in adapters)
        )
    assert row["margin"] > 0.05
    assert row["margin"] == pytest.approx(
        dpo.reward_margins(after, before, 0.1).mean().item(), abs=1e-4
    )


def test_each_round_reflects_on_the_last_and_stays_on_the_leaderboard(run, tiny_model):
    settings = {"thresholds": [0.8], "roles": {"captioner": str(tiny_model)}}
    settings["reflection"] = {"dimensions": ["detailed"]}
    [first] = column(run("dpo_checkpoint", **settings), "SELECT path FROM dpo_checkpoint")
    settings["training"] = {"start_from": first}
    run("dpo_checkpoint", **settings)
    pipeline = run("leaderboard", **settings)
    [second] = pipeline.query("FROM dpo_checkpoint").rows()
    assert (second["round"], second["start_from"]) == (2, f"adapters/{Path(first).name}")
    asked = "SELECT model FROM model_calls WHERE stage = 'reflection_trajectories'"
    assert any(model.endswith(Path(first).name) for model in column(pipeline, asked))
    ranked = set(column(pipeline, "SELECT model FROM leaderboard"))
    assert ranked == {"base", "dpo", "dpo-round-1"}

    for training, cause in [
        ({"start_from": first, "lora_rank": 8}, "lora_rank 16, not 8"),
        ({"start_from": "adapters/none"}, "adapters/none is missing"),
    ]:
        with pytest.raises(UserError, match=cause):
            run("dpo_checkpoint", **settings | {"training": training})


@pytest.mark.parametrize("family", ["smolvlm", "llava"])
def test_a_sound_caption_adds_its_loss_to_each_pair_of_its_video(tiny_network, pairs, tmp_path):
    network, own, other = tiny_network(), pairs[0], pairs[1]
    sound = [Pair(own.video, "Be brief.", "A dog sits."), Pair(other.video, "Be brief.", "Snow.")]
    splitter = Splitter(network)
    per_token = -sum(
        plain.log_probability(network.model, network, p.video, p.prompt, p.chosen).item()
        / len(caption_tokens(splitter, p.chosen))
        for p in (own, sound[0])
    )
    row = dpo.train(tiny_network(), [own, *sound], changed(likelihood_weight=0.5), 0, tmp_path)
    assert row["pairs"] == 1
    assert row["curve_loss"][0] == pytest.approx(math.log(2) + 0.5 * per_token, abs=1e-3)
