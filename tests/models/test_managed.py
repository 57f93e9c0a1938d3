"""The managed back end, with the scripted server installed as `vllm`."""

import json
import os
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import httpx2
import huggingface_hub
import psutil
import pytest

import scripted_server
from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.models.remote.managed import Servers
from autocaption_dagster.models.remote.memory import gib_a_card
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.plan import plan
from autocaption_dagster.settings.models import ModelSettings
from support import column, json_lines


def install(folder, name, command):
    (folder / name).write_text(f"#!/bin/sh\n{command}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def started(server, tiny_model, tmp_path, monkeypatch):
    """Sets a home up on the `gpu` profile, and lists the servers that have been started."""
    install(tmp_path, "vllm", f'exec {sys.executable} {scripted_server.__file__} "$@"')
    (records := tmp_path / "records").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("VLLM_RECORDS", str(records))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5,6,7")
    models = {
        name: {"name": str(tiny_model), "frames": n} for name, n in [("qwen", 2), ("internvl", 3)]
    }
    short = {"search": {"iterations": 2}, "reflection": {"revisions": 1}, "training": {"epochs": 1}}
    Home.at().write_settings(
        {"profile": "gpu", "models": models, "thresholds": [0.8], "device": "cpu"} | short
    )
    return lambda: [json.loads(file.read_text()) for file in records.iterdir()]


def alive(records):
    def runs(pid):
        return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    return [pid for record in records for pid in record["pids"] if runs(pid)]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def option(record, name):
    return record["arguments"][record["arguments"].index(name) + 1]


def test_servers_get_their_cards_and_flags_and_end_with_the_run(started, videos):
    placed = {"internvl": {"gpus": [0, 1, 2, 3], "tensor_parallel": 2}}
    with Pipeline(None, {"models": placed}) as pipeline:
        pipeline.run(videos, "benchmark", limit=1)
        assert len(alive(started())) == 4
    one, four = sorted(started(), key=lambda record: option(record, "--tensor-parallel-size"))
    assert [r["environment"]["CUDA_VISIBLE_DEVICES"] for r in (one, four)] == ["3", "3,5,6,7"]
    assert (option(four, "--data-parallel-size"), option(four, "--host")) == ("2", "127.0.0.1")
    assert one["environment"]["VLLM_NO_USAGE_STATS"] == "1"
    eventually(lambda: not alive(started()))


def test_servers_are_down_before_training_and_serve_the_adapter_after_it(
    started, videos, cli, monkeypatch
):
    from autocaption_dagster.training import dpo

    train = dpo.train

    def train_alone(*arguments):
        assert started()
        eventually(lambda: not alive(started()))
        return train(*arguments)

    monkeypatch.setattr(dpo, "train", train_alone)
    with Pipeline() as pipeline:
        pipeline.run(videos, "dpo_checkpoint")
    [line] = json_lines(cli("caption", videos / "a.mp4", "--checkpoint", 0.8).out)
    [tuned] = [record for record in started() if "--enable-lora" in record["arguments"]]
    assert [json.loads(option(tuned, "--lora-modules"))["path"]] == column(
        pipeline, "SELECT path FROM dpo_checkpoint"
    )
    assert line["caption"]


def test_one_start_ranks_the_base_and_every_adapter(started, videos, trained):
    settings = {"test_share": 0.3, "thresholds": [0.05, 0.95]}
    with Pipeline(None, settings) as pipeline:
        pipeline.run(videos, "dpo_checkpoint")
    first, _ = column(pipeline, "SELECT path FROM dpo_checkpoint ORDER BY threshold")
    with Pipeline(None, settings | {"training": {"start_from": first}}) as pipeline:
        pipeline.run(videos, "dpo_checkpoint")
    before = started()
    with Pipeline(None, settings | {"training": {"start_from": first}}) as pipeline:
        pipeline.run(videos, "leaderboard")

    tuned, verifier = sorted(
        (record for record in started() if record not in before),
        key=lambda record: "--enable-lora" not in record["arguments"],
    )
    offered = [json.loads(word)["path"] for word in tuned["arguments"] if '"path"' in word]
    paths = {first, *column(pipeline, "SELECT path FROM dpo_checkpoint")}
    assert len(paths) == 3 and sorted(offered) == sorted(paths)
    assert "--enable-lora" not in verifier["arguments"]
    captioned = "SELECT DISTINCT model FROM captions WHERE caption NOT NULL ORDER BY 1"
    assert column(pipeline, captioned) == ["base", "dpo", "dpo-round-1"]


def test_a_server_that_lacks_an_adapter_is_replaced_and_not_joined(started, video, tmp_path):
    (tmp_path / "adapter_config.json").write_text('{"r": 8}')
    with Pipeline() as pipeline:
        roles, [settings] = pipeline.roles, pipeline.settings.cast("captioner")
        models = roles.captioner, roles.tuned_captioner(settings, tmp_path), roles.captioner

        async def ask_each():
            for seed, model in enumerate(models):
                request = Request("Describe it.", pipeline.settings.ranked_sampling, seed)
                assert (await model.generate(video, [request]))[0].text

        roles.run(ask_each())
        plain, tuned = sorted(started(), key=lambda record: len(record["arguments"]))
        eventually(lambda: not alive([plain]))
        assert alive([tuned]) and option(tuned, "--max-lora-rank") == "8"


def test_a_server_that_fails_to_start_shows_its_log_and_quarantines_nothing(started, videos, cli):
    result = cli("run", videos, "--set", "models.qwen.vllm_arguments=['--crash']")
    assert result.code == 1 and "vLLM: CUDA out of memory" in result.err
    assert result.err.count("Starting vLLM") == 1
    assert column(Pipeline(), "SELECT count(*) FROM drops") == [0]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_serve_is_shared_by_runs_and_leaves_no_process_however_it_ends(
    started, videos, cli, ending
):
    serving = subprocess.Popen(
        [Path(sys.executable).with_name("autocaption"), "serve"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    try:
        eventually(lambda: Pipeline().roles.loader.servers.shared())
        assert "running already" in cli("serve").err
        assert cli("run", videos, "--until", "benchmark").code == 0
        assert len(started()) == 2 and len(alive(started())) == 4
        other = cli("run", "--set", "models.qwen.context_tokens=999", "--set", "seed=1")
        assert "`autocaption serve` holds the GPU" in other.err
    finally:
        serving.send_signal(ending)
        serving.wait(60)
    eventually(lambda: not alive(started()))
    assert not Pipeline().roles.loader.servers.shared()


def test_models_that_overfill_a_card_are_refused(started, videos):
    with pytest.raises(UserError, match="would take 132% of GPU 0"):
        Pipeline(None, {"models": {"qwen": {"memory_share": 0.9}}}).run(videos)
    assert started() == []


@pytest.mark.parametrize(
    ("cards", "fault"),
    [
        ("3, GPU-a, 81920, 81000", None),
        ("3, GPU-a, 81920, 20480", "GPU 0 has 20 GiB free, and 72 are needed"),
        ("3, GPU-a, 6144, 6144", "needs 3.0 GiB a card, and its share is 2.9"),
        ("0, GPU-a, 81920, 81000", "nvidia-smi does not list it"),
    ],
)
def test_plan_checks_gpu_memory(started, videos, tmp_path, cards, fault):
    install(tmp_path, "nvidia-smi", f"echo '{cards}'")
    with Pipeline() as pipeline:
        found = dict(plan(pipeline, videos).checks)["GPU memory"]
    assert fault in found if fault else found is None
    assert started() == []


def test_training_gives_the_card_back_before_a_server_starts_again(started, videos, monkeypatch):
    import torch

    from autocaption_dagster.training import dpo

    events, models, train, start = [], [], dpo.train, Servers._start

    def training(network, *arguments):
        events.append("train")
        models.append(weakref.ref(network.model))
        return train(network, *arguments)

    def starting(*arguments):
        events.append("start")
        return start(*arguments)

    def emptying():
        events.append("held" if any(model() for model in models) else "freed")

    monkeypatch.setattr(dpo, "train", training)
    monkeypatch.setattr(Servers, "_start", starting)
    monkeypatch.setattr(torch.cuda, "empty_cache", emptying)
    with Pipeline(None, {"test_share": 0.3}) as pipeline:
        pipeline.run(videos)
    assert events[events.index("train") :][:3] == ["train", "freed", "start"]


@pytest.fixture
def cached_model(tmp_path, monkeypatch):
    """Qwen2.5-VL-7B's shape with 1 GiB of weights, in the hub's cache of an offline machine."""
    shape = {"num_hidden_layers": 28, "num_attention_heads": 28, "num_key_value_heads": 4}
    (tmp_path / "config.json").write_text(
        json.dumps({"text_config": shape | {"hidden_size": 3584}})
    )
    with (tmp_path / "model.safetensors").open("wb") as weights:
        weights.truncate(2**30)

    def offline(*_, **__):
        raise httpx2.ConnectError("no route")

    monkeypatch.setattr(huggingface_hub, "model_info", offline)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "config.json"
    )
    return lambda **own: PinnedModel(ModelSettings(name="a/b", backend="managed", **own), None, "c")


def test_memory_is_the_weights_one_contexts_cache_and_vllms_own_even_offline(cached_model):
    assert gib_a_card(cached_model(context_tokens=32768)) == 1 + 1.75 + 3
    split = {"gpus": [0, 1], "tensor_parallel": 2}
    assert gib_a_card(cached_model(context_tokens=32768, **split)) == (1 + 1.75) / 2 + 3
