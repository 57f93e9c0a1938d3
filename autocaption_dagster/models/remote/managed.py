"""vLLM servers that we start: for one run, or by `autocaption serve` for many."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import is_locked, locked, replace_text
from autocaption_dagster.hashing import digest
from autocaption_dagster.models.devices import DeviceLocks, card
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.progress import log
from autocaption_dagster.settings.models import ModelSettings

_START_S = 3600  # A first start downloads the weights.
_LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)  # The only ones that vLLM takes.
_MOST_MEMORY = 0.96


def arguments(spec: PinnedModel, adapters: Collection[Path] = ()) -> list[str]:
    """All that follows `vllm`, but for the port."""
    model = spec.settings
    media = {"video": 1, "image": 0} if model.as_video else {"video": 0, "image": model.frames}
    options = {
        "--host": "127.0.0.1",
        "--served-model-name": model.name,
        "--revision": spec.hub_revision,
        "--dtype": model.dtype,
        "--tensor-parallel-size": model.tensor_parallel,
        "--data-parallel-size": len(model.gpus) // model.tensor_parallel,
        "--gpu-memory-utilization": model.memory_share,
        "--max-model-len": model.context_tokens,
        "--generation-config": "vllm",  # Or the model's own sampling defaults apply.
        "--limit-mm-per-prompt": json.dumps(media),
    }
    flags = ["--enable-prefix-caching", "--trust-request-mm-kwargs"]
    if adapters:
        rank = max(json.loads((a / "adapter_config.json").read_bytes())["r"] for a in adapters)
        options["--max-lora-rank"] = next((most for most in _LORA_RANKS if most >= rank), rank)
        modules = (json.dumps({"name": a.name, "path": str(a)}) for a in sorted(adapters))
        flags += ["--lora-modules", *modules, "--enable-lora"]
    pairs = [str(part) for pair in options.items() if pair[1] is not None for part in pair]
    return ["serve", spec.source, *pairs, *flags, *model.vllm_arguments]


def program() -> str:
    beside_us = str(Path(sys.executable).parent)
    if found := shutil.which("vllm") or shutil.which("vllm", path=beside_us):
        return found
    raise UserError("the managed backend needs vLLM: in the checkout, pip install '.[vllm]'")


def memory_shares(models: Iterable[ModelSettings]) -> Counter[int]:
    """The share of each card that these take together. Some differ only in what they are sent."""
    servers = {_key(PinnedModel(m, None, m.revision)): m for m in models if m.backend == "managed"}
    shares: Counter[int] = Counter()
    for model in servers.values():
        shares.update(dict.fromkeys(model.gpus, model.memory_share))
    for gpu, share in shares.items():
        if share > _MOST_MEMORY:
            names = " and ".join(model.name for model in servers.values() if gpu in model.gpus)
            raise UserError(f"{names} would take {share:.0%} of GPU {gpu}; lower a memory_share")
    return shares


def share_a_server(one: PinnedModel, other: PinnedModel) -> bool:
    managed = one.settings.backend == other.settings.backend == "managed"
    return managed and _key(one) == _key(other)


@dataclass(frozen=True)
class _Started:
    guard: subprocess.Popen[bytes]
    port: int

    def stop(self) -> None:
        self.guard.communicate()  # Closes its input, and waits.


class Servers:
    """A model has one server, which answers for its adapters too."""

    def __init__(self, folder: Path, locks: DeviceLocks, gpus: Iterable[int]) -> None:
        self._folder, self._locks, self._gpus = folder, locks, list(gpus)
        self._urls: dict[tuple[str, Path | None], str] = {}  # By model and adapter.
        self._started: dict[str, _Started] = {}
        self._adapters: defaultdict[str, set[Path]] = defaultdict(set)
        self._failure: UserError | None = None
        self._serving = False
        # vLLM sizes its cache from the free memory, so two must not start at once.
        self._starting = asyncio.Lock()
        self._lock_file, self._shared_file = folder / "serve.lock", folder / "serve.json"

    def expect(self, spec: PinnedModel, adapter: Path) -> None:
        """The model's next start takes this adapter too, which saves a start when it is asked."""
        self._adapters[_key(spec)].add(adapter)

    async def url(self, spec: PinnedModel, adapter: Path | None = None) -> str:
        key = _key(spec)
        if (key, adapter) not in self._urls:
            async with self._starting:
                if self._failure:
                    raise self._failure
                try:
                    while self._serve_is_starting():
                        await asyncio.sleep(0.5)
                    self._urls |= {(shared, None): url for shared, url in self.shared().items()}
                    if adapter:
                        self.expect(spec, adapter)
                    if (key, adapter) not in self._urls:
                        await self._start(spec, key)
                except UserError as failure:
                    self._failure = failure
                    raise
        return self._urls[key, adapter]

    def shared(self) -> dict[str, str]:
        """The servers of a live `autocaption serve`."""
        live = self._shared_file.exists() and is_locked(self._lock_file)
        return json.loads(self._shared_file.read_bytes()) if live else {}

    async def keep_up(self, specs: list[PinnedModel]) -> None:
        if not specs:
            raise UserError(
                "no role has a model with backend = 'managed', so there is nothing to serve"
            )
        if is_locked(self._lock_file):
            raise UserError("`autocaption serve` is running already for this home")
        memory_shares(spec.settings for spec in specs)
        with locked(self._lock_file, "the servers"):
            self._serving = True
            self._shared_file.unlink(missing_ok=True)
            urls = {_key(spec): await self.url(spec) for spec in specs}
            replace_text(self._shared_file, json.dumps(urls))
            log.info("Serving %s. Stop with Ctrl-C, and before training.", ", ".join(urls.values()))
            while all(server.guard.poll() is None for server in self._started.values()):
                await asyncio.sleep(0.5)
        raise UserError(f"a vLLM server has stopped; the logs are in {self._folder}")

    def refuse_shared_cards(self, gpus: Iterable[int], purpose: str) -> None:
        """Waiting for the lock would be waiting for ever."""
        if set(gpus) & set(self._gpus) and self.shared():
            raise UserError(
                f"`autocaption serve` holds the GPU needed for {purpose}; stop it first"
            )

    def stop(self) -> None:
        for server in self._started.values():
            server.stop()
        self._started, self._urls, self._failure = {}, {}, None

    def _serve_is_starting(self) -> bool:
        return not self._serving and not self._shared_file.exists() and is_locked(self._lock_file)

    async def _start(self, spec: PinnedModel, key: str) -> None:
        """A server that lacks an adapter is started again, on the port that its clients know."""
        self.refuse_shared_cards(spec.settings.gpus, f"{spec.source} with these settings")
        if before := self._started.pop(key, None):
            self._urls = {served: url for served, url in self._urls.items() if served[0] != key}
            before.stop()
        port, adapters = before.port if before else _free_port(), list(self._adapters[key])
        command = [program(), *arguments(spec, adapters), "--port", str(port)]
        environment = os.environ | {
            "CUDA_VISIBLE_DEVICES": ",".join(map(card, spec.settings.gpus)),
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
            "VLLM_NO_USAGE_STATS": "1",
            "DO_NOT_TRACK": "1",
        }
        environment.pop("VLLM_API_KEY", None)  # It would lock us out.
        self._locks.hold(f"gpu-{card(gpu)}" for gpu in {*self._gpus, *spec.settings.gpus})
        self._folder.mkdir(parents=True, exist_ok=True)
        log_file = self._folder / f"{Path(spec.source).name}-{key[:6]}.log"
        log.info("Starting vLLM for %s; its log is %s", spec.source, log_file)
        with log_file.open("wb") as output:
            guard = subprocess.Popen(
                [sys.executable, "-I", str(Path(__file__).with_name("guard.py")), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        self._started[key] = _Started(guard, port)
        deadline = time.monotonic() + _START_S
        while not await asyncio.to_thread(_healthy, port):
            if guard.poll() is not None or time.monotonic() > deadline:
                for line in log_file.read_text(errors="replace").splitlines()[-30:]:
                    log.error("vLLM: %s", line)
                raise UserError(f"vLLM did not start for {spec.source}; its log is {log_file}")
            await asyncio.sleep(0.25)
        for adapter in (None, *adapters):
            self._urls[key, adapter] = f"http://127.0.0.1:{port}/v1"


def _key(spec: PinnedModel) -> str:
    return digest(arguments(spec), spec.settings.gpus)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def _healthy(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError, HTTPException:
        return False
    finally:
        connection.close()
