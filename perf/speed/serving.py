"""How busy the `paper` profile keeps a server of 64 slots: with its search, and with captions."""

import heapq
import multiprocessing
import time
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.domain import DIMENSIONS
from autocaption_dagster.settings.layers import Layer, merge, resolve
from perf.speed.bench import CLIPS, Bench, Result, timed
from perf.speed.traces import FACTS
from scripted_server import Server, prompt_of
from support import Scripted

_SLOTS = 64
_SENTENCES = 12  # Of a description.
_CAPTION_S = 8.0  # 240 tokens, at 30 a second.


def server(bench: Bench) -> Result:
    return _fill(bench.folder / "server", "mcts_trees", videos=32, reply_s=0.2)


def dataset_server(bench: Bench) -> Result:
    """A full batch, in all five dimensions."""
    five = {"dataset": {"dimensions": list(DIMENSIONS)}}
    return _fill(bench.folder / "dataset", "dataset_captions", 256, _CAPTION_S, five)


def dataset_single(bench: Bench) -> Result:
    """A full batch with one request a video, so that each slot waits for a decoding."""
    return _fill(bench.folder / "single", "dataset_captions", 256, _CAPTION_S)


def _fill(
    folder: Path, table: str, videos: int, reply_s: float, more: Layer | None = None
) -> Result:
    # It has a process to itself, as a real one does.
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=_serve, args=[theirs, reply_s], daemon=True).start()
    with on_server(folder / "home", ours.recv(), more) as pipeline:
        source = copies(folder / "copies", videos)
        pipeline.run(source, "raw_videos")
        start = time.thread_time()
        seconds = timed(pipeline.run, source, table)
        busy = time.thread_time() - start
    ours.send("stop")
    requests = ours.recv()
    note = f"{videos} videos, {requests} requests, {1e3 * busy / requests:.1f} ms of CPU each"
    return Result(seconds, requests * reply_s / _SLOTS, note)


def on_server(home: Path, url: str, more: Layer | None = None) -> Pipeline:
    models = {key: {"backend": "vllm", "url": url} for key in resolve({"profile": "paper"}).models}
    settings = {"profile": "paper", "models": models, "test_share": 0.0}
    pipeline = Pipeline(home, merge(settings, more or {}))
    pipeline.roles.embedder = Scripted()  # With real servers, it has a GPU too.
    return pipeline


def copies(folder: Path, count: int) -> Path:
    """Of the bundled clips, each made a video of its own by a box of padding."""
    folder.mkdir(parents=True)
    for number in range(count):
        padding = b"\0\0\0\x0cfree" + number.to_bytes(4)
        (folder / f"{number}.mp4").write_bytes(CLIPS[number % len(CLIPS)].read_bytes() + padding)
    return folder


def describe(request: dict[str, Any]) -> str | None:
    """Descriptions that seldom repeat a fact, since a repeated question is never sent."""
    if "response_format" in request or request.get("logprobs"):
        return None
    random = Random(request["seed"])
    if prompt_of(request).endswith('"There is".'):
        return random.choice(FACTS)
    return " ".join(random.sample(FACTS, _SENTENCES))


def _serve(pipe: Connection, reply_s: float) -> None:
    scripted, free_at = Server(), _SLOTS * [0.0]

    def take_a_slot(request: dict[str, Any]) -> str | None:
        """Booked by the clock, or a thread that woke late would hold its slot for longer."""
        with scripted.lock:
            done = max(free_at[0], time.monotonic()) + reply_s
            heapq.heapreplace(free_at, done)
        time.sleep(max(done - time.monotonic(), 0))
        return describe(request)

    scripted.fault = take_a_slot
    pipe.send(scripted.url)
    pipe.recv()
    pipe.send(len(scripted.served))
