"""`server`: how busy the `paper` profile's search keeps 64 slots, each of which takes 200 ms."""

import heapq
import multiprocessing
import time
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.layers import resolve
from perf.speed.bench import CLIPS, Bench, Result, timed
from perf.speed.traces import FACTS
from scripted_server import Server, prompt_of
from support import Scripted

_SLOTS, _REPLY_S, _VIDEOS = 64, 0.2, 32
_SENTENCES = 12  # Of a description.


def server(bench: Bench) -> Result:
    # It has a process to itself, as a real one does.
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=_serve, args=[theirs], daemon=True).start()
    with on_server(bench.folder / "server", ours.recv()) as pipeline:
        videos = copies(bench.folder / "copies", _VIDEOS)
        pipeline.run(videos, "raw_videos")
        start = time.thread_time()
        seconds = timed(pipeline.run, videos, "mcts_trees")
        busy = time.thread_time() - start
    ours.send("stop")
    requests = ours.recv()
    note = f"{_VIDEOS} videos, {requests} requests, {1e3 * busy / requests:.1f} ms of CPU each"
    return Result(seconds, requests * _REPLY_S / _SLOTS, note)


def on_server(home: Path, url: str) -> Pipeline:
    models = {key: {"backend": "vllm", "url": url} for key in resolve({"profile": "paper"}).models}
    pipeline = Pipeline(home, {"profile": "paper", "models": models, "test_share": 0.0})
    pipeline.roles.embedder = Scripted()  # With real servers, it has a GPU too.
    return pipeline


def copies(folder: Path, count: int) -> Path:
    """Of the bundled clips, each made a video of its own by a box of padding."""
    folder.mkdir()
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


def _serve(pipe: Connection) -> None:
    scripted, free_at = Server(), _SLOTS * [0.0]

    def take_a_slot(request: dict[str, Any]) -> str | None:
        """Booked by the clock, or a thread that woke late would hold its slot for longer."""
        with scripted.lock:
            done = max(free_at[0], time.monotonic()) + _REPLY_S
            heapq.heapreplace(free_at, done)
        time.sleep(max(done - time.monotonic(), 0))
        return describe(request)

    scripted.fault = take_a_slot
    pipe.send(scripted.url)
    pipe.recv()
    pipe.send(len(scripted.served))
