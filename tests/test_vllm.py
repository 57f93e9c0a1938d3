"""The vLLM package itself reads our requests and our command line. Run with `make test-vllm`.

Its render server needs no GPU, and returns the tokens that the model would be given.
"""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request as Post
from urllib.request import urlopen

import pytest
from transformers import AutoTokenizer

from autocaption_dagster.home import Home
from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.pins import PinnedModel, Pins
from autocaption_dagster.models.remote import chat, managed
from autocaption_dagster.models.remote.pictures import Pictures
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.layers import read_layer, resolve
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video
from scripted_server import frames_of, prompt_of
from support import on_server, write_video

pytestmark = pytest.mark.vllm
BIN = Path(os.environ.get("VLLM_BIN", ""))
NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "VLLM_TARGET_DEVICE": "cpu", "VLLM_NO_USAGE_STATS": "1"}
ASKED = Request("Describe it.", greedy(8), 0)
PARSE = """
import json, sys
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser, serve = FlexibleArgumentParser(), ServeSubcommand()
serve.subparser_init(parser.add_subparsers(dest="subparser"))
for arguments in json.load(sys.stdin):
    parsed = parser.parse_args(arguments)
    serve.validate(parsed)
    adapters = [module.path for module in parsed.lora_modules or []]
    print("parsed", json.dumps([parsed.tensor_parallel_size * parsed.data_parallel_size, adapters]))
"""


@contextmanager
def renderer(model, leave_out=None):
    """Starts it with the managed command line, and yields a function from a body to its text."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        a for a in managed.arguments(Pins(Home.at()).find(model, pin=True))[1:] if a != leave_out
    ]
    command = [BIN / "vllm", "launch", "render", *options, "--port", str(port)]
    tokenizer = AutoTokenizer.from_pretrained(model.name)

    def render(body):
        data = json.dumps(body | {"model": model.name}).encode()
        url = f"http://127.0.0.1:{port}/v1/chat/completions/render"
        with urlopen(Post(url, data, {"content-type": "application/json"})) as reply:
            return tokenizer.decode(json.load(reply)["token_ids"])

    with subprocess.Popen(command, env=os.environ | NO_GPU) as process:
        try:
            deadline = time.monotonic() + 600
            while not managed._healthy(port):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.5)
            yield render
        finally:
            process.terminate()


def body(video, model, by_name=False):
    return chat.body(ASKED, Pictures.of(video, model.frames, model.pixels), model, by_name)


@pytest.fixture
def wide(tmp_path):
    return Video.from_file(write_video(tmp_path / "wide.mp4", size=(896, 448)))


@pytest.mark.parametrize("family", ["qwen2_5_vl"])
def test_qwen2_5_gets_every_frame_at_its_size_and_every_request_of_a_run(
    tiny_model, wide, server, videos
):
    model = ModelSettings(name=str(tiny_model), backend="managed", dtype="float32")
    for profile in ("paper", "gpu"):
        settings = on_server(server, profile) | {"search": {"iterations": 3}}
        with Pipeline(profile, settings) as pipeline:
            pipeline.run(videos, "preference_pairs", limit=1)
    with renderer(model) as render:
        for frames, (width, height) in [(64, (448, 224)), (32, (448, 224)), (6, (896, 448))]:
            asked = model.model_copy(update={"frames": frames, "pixels": width * height})
            tokens = frames // 2 * (width // 28) * (height // 28)
            assert render(body(wide, asked)).count("<|video_pad|>") == tokens
        for request in server.received:
            text = render(request)
            assert prompt_of(request) in text
            assert ("<|video_pad|>" in text) == bool(frames_of(request))
    print(len(server.received), "requests of the two profiles were accepted")


@pytest.mark.parametrize("family", ["qwen3_vl"])
def test_qwen3_is_told_when_each_frame_is_shown(tiny_model, wide):
    model = ModelSettings(name=str(tiny_model), backend="managed", frames=40, pixels=448 * 224)
    with renderer(model) as render:
        text = render(body(wide, model))
    assert text.count("<|video_pad|>") == 20 * 14 * 7
    told = [float(seconds) for seconds in re.findall(r"<([\d.]+) seconds>", text)]
    assert told == pytest.approx([step / 10 for step in range(20)])


@pytest.mark.parametrize("family", ["qwen2_5_vl"])
def test_a_server_that_would_drop_frames_refuses_instead(tiny_model, wide):
    model = ModelSettings(name=str(tiny_model), backend="managed", frames=64)
    with (
        renderer(model, leave_out="--trust-request-mm-kwargs") as render,
        pytest.raises(HTTPError) as raised,
    ):
        render(body(wide, model))
    assert "--trust-request-mm-kwargs" in raised.value.read().decode()


@pytest.mark.parametrize("family", ["qwen2_5_vl"])
@pytest.mark.parametrize("frames_as", ["video", "images"])
def test_named_frames_are_refused_until_they_were_sent_and_then_give_the_same_tokens(
    tiny_model, wide, frames_as
):
    model = ModelSettings(name=str(tiny_model), backend="managed", frames=6, frames_as=frames_as)
    with renderer(model) as render:
        with pytest.raises(HTTPError) as raised:
            render(body(wide, model, by_name=True))
        print(raised.value.code, raised.value.read())
        assert raised.value.code in (400, 500)
        assert render(body(wide, model)) == render(body(wide, model, by_name=True))


def test_smolvlm2_gets_every_frame_as_an_image(wide):
    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    model = ModelSettings(
        name=name, backend="managed", frames=5, frames_as="images", context_tokens=8192
    )
    with renderer(model) as render:
        assert render(body(wide, model)).count("<global-img>") == 5


def test_its_own_parser_accepts_every_managed_command_line(tmp_path):
    both = [tmp_path / "a", tmp_path / "b"]
    for adapter in both:
        adapter.mkdir()
        (adapter / "adapter_config.json").write_text('{"r": 24}')
    examples = map(read_layer, (Path(__file__).parents[1] / "examples").glob("*.toml"))
    everyone = [m for layer in ({"profile": "gpu"}, *examples) for m in resolve(layer).everyone()]
    cases = [(m, adapters) for m in everyone if m.backend == "managed" for adapters in ([], both)]
    lines = [
        [*managed.arguments(PinnedModel(m, None, "abc"), a), "--port", "8000"] for m, a in cases
    ]
    output = subprocess.check_output(
        [BIN / "python", "-c", PARSE], input=json.dumps(lines), text=True, env=os.environ | NO_GPU
    )
    parsed = [json.loads(line[7:]) for line in output.splitlines() if line.startswith("parsed ")]
    assert parsed == [[len(model.gpus), list(map(str, adapters))] for model, adapters in cases]
