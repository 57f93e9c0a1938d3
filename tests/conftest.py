import gc
import json
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from alembic.script import ScriptDirectory
from hypothesis import settings

import services
from autocaption_dagster.cli import main
from autocaption_dagster.hashing import digest
from autocaption_dagster.home import Home
from autocaption_dagster.models import pins
from autocaption_dagster.models.loader import Loader
from autocaption_dagster.models.remote import client
from autocaption_dagster.pipeline import checkpoint
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.models import ModelSettings
from autocaption_dagster.video.video import Video
from scripted_server import Server
from support import Scripted, json_lines, write_video

# No test may find the machine's own AWS account.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(services.AWS, AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # Or `load_dataset` reports each use to the hub.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # As in `cli.program`, and for the same reason.
# Dagster reads all its migration scripts for each file of each instance that it opens.
ScriptDirectory.from_config = cache(ScriptDirectory.from_config)


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that the other process does the rest meanwhile."""
    items.sort(key=lambda item: (not item.get_closest_marker("real"), "daemon" not in item.nodeid))


def pytest_collection_finish():
    gc.freeze()  # What the tests import never dies, and each full collection would walk it.


def pytest_sessionfinish():
    gc.unfreeze()  # Or torch's compiler prints each frozen object as a leak.


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Keeps a test away from the user's home, and from the device lock of a real run."""
    monkeypatch.setenv("AUTOCAPTION_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scripted(monkeypatch):
    model = Scripted()
    for method in ("model", "embedder", "entailment"):
        monkeypatch.setattr(Loader, method, lambda *_: model)
    monkeypatch.setattr(pins, "_commit_of", lambda settings: settings.revision)
    return model


@pytest.fixture
def home():
    home = Home.at()
    # Scripted captions differ little, so the profile's least gap would leave hardly a pair.
    reflection = {"revisions": 3, "least_gap": 10.0}
    small = {"search": {"iterations": 4}, "reflection": reflection, "training": {"epochs": 1}}
    home.write_settings(small | {"batch_size": 3, "test_share": 0.3})
    return home


@pytest.fixture(scope="session")
def _clips(tmp_path_factory):
    """Three `train` videos and one `test` video, whatever bytes this FFmpeg writes."""
    from autocaption_dagster.pipeline.split import split_of

    folder, found = tmp_path_factory.mktemp("clips"), {"train": [], "test": []}
    for shade in range(0, 250, 5):
        video = Video.from_file(write_video(folder / f"{shade}.mp4", shade))
        found[split_of(video.id, 0.3)].append(video.path.read_bytes())
    return dict(
        zip("abcde", [*found["train"][:3], found["test"][0], found["train"][3]], strict=True)
    )


@pytest.fixture
def videos(tmp_path, _clips):
    """a, b and c are `train` videos in the first batch; d is a `test` video in the second."""
    folder = tmp_path / "videos"
    folder.mkdir()
    for name in "abcd":
        (folder / f"{name}.mp4").write_bytes(_clips[name])
    return folder


@pytest.fixture
def another_video(_clips):
    return _clips["e"]


@pytest.fixture
def video(videos):
    return Video.from_file(videos / "a.mp4")


@pytest.fixture
def run(home, videos, scripted):
    """Runs the chain with scripted models, and returns the pipeline."""

    def run(until="preference_pairs", limit=None, **overrides):
        scripted.calls.clear()
        with Pipeline(home, overrides) as pipeline:
            pipeline.run(videos, until, limit)
        return pipeline

    return run


@pytest.fixture
def built(home, videos, scripted, tmp_path_factory):
    """In place of a test's first `run`: a copy of a home that is built once for all who ask.

    A home names its source, so `videos` becomes a link to a shared folder, which must not change.
    """
    folder = tmp_path_factory.getbasetemp() / "built"
    source = folder / "videos"
    if not source.exists():
        shutil.copytree(videos, source)
    shutil.rmtree(videos)
    videos.symlink_to(source)
    changed = {file: file.stat().st_ctime_ns for file in source.iterdir()}

    def built(until="preference_pairs", **overrides):
        original = folder / digest(until, overrides, home.settings_file.read_text())
        if not original.exists():
            with Pipeline(home, overrides) as pipeline:
                pipeline.run(videos, until)
            home.path.rename(original)
        shutil.copytree(original, home.path, dirs_exist_ok=True)
        scripted.calls.clear()
        return Pipeline(home, overrides)

    yield built
    assert {file: file.stat().st_ctime_ns for file in source.iterdir()} == changed


@pytest.fixture
def trained(monkeypatch):
    """Training writes an adapter's files, and loads no weights."""

    def train(build, spec, examples, settings, work, start):
        (folder := work / "adapter").mkdir(parents=True)
        lora = {"r": settings.lora_rank, "lora_alpha": settings.lora_alpha}
        (folder / "adapter_config.json").write_text(json.dumps(lora))
        (folder / "adapter_model.safetensors").write_text("{}")
        return {"pairs": len(examples)}

    monkeypatch.setattr(checkpoint, "_train", train)


@pytest.fixture
def roles(home, scripted):
    with Pipeline(home) as pipeline:
        yield pipeline.roles


@pytest.fixture
def cli(capsys):
    def cli(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return cli


@pytest.fixture
def page():
    """Headless Chromium, which can reach only this machine. Our pages may raise no error."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*quiet, closed]
        )
        page, errors = browser.new_page(viewport={"width": 1600, "height": 1100}), []
        page.on("pageerror", lambda error: page.url.startswith("file:") and errors.append(error))
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
    assert not errors


@pytest.fixture(scope="session")
def _seaweed(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the PATH")
    with services.seaweed(tmp_path_factory.mktemp("s3"), *services.free_ports(1)) as client:
        yield client


@pytest.fixture
def s3(_seaweed):
    """A prefix of its own on a real S3 server, on loopback."""
    prefix = uuid4().hex
    return SimpleNamespace(
        address=f"s3://{services.BUCKET}/{prefix}",
        settings={"s3": {"endpoint_url": _seaweed.meta.endpoint_url}},
        put=lambda key, data: _seaweed.put_object(
            Bucket=services.BUCKET, Key=f"{prefix}/{key}", Body=data
        ),
        delete=lambda key: _seaweed.delete_object(Bucket=services.BUCKET, Key=f"{prefix}/{key}"),
    )


@pytest.fixture
def calls_elsewhere(tmp_path, monkeypatch):
    """Scripts the models of each process that the test starts, and returns their calls."""
    file = tmp_path / "calls.jsonl"
    file.touch()
    paths = [str(Path(__file__).with_name("patched")), str(Path(__file__).parent)]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    monkeypatch.setenv("SCRIPTED_CALLS", str(file))
    return lambda: json_lines(file.read_text())


@pytest.fixture(scope="session")
def _tiny_models(tmp_path_factory):
    import tiny

    return cache(lambda family: tiny.write(family, tmp_path_factory.mktemp(family)))


@pytest.fixture
def family():
    return "smolvlm"


@pytest.fixture
def tiny_model(_tiny_models, family):
    """A test takes other families by parametrising `family`."""
    return _tiny_models(family)


@pytest.fixture
def tiny_network(tiny_model):
    """Makes a fresh copy of the tiny model each time that it is called."""
    with Pipeline(None, {"device": "cpu"}) as pipeline:
        spec = pins.Pins(pipeline.home).find(
            ModelSettings(name=str(tiny_model), frames=2), pin=True
        )
        yield lambda: pipeline.roles.loader.network(spec)


@pytest.fixture
def server(monkeypatch):
    """The scripted server, with scripted text encoders beside it and short waits between tries."""
    encoders = Scripted()
    monkeypatch.setattr(Loader, "embedder", lambda *_: encoders)
    monkeypatch.setattr(pins, "_commit_of", lambda settings: settings.revision)
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0.002)
    server = Server()
    yield server
    server.close()
