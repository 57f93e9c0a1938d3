"""Training in several processes, one to a card. Each runs this file."""

import json
import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import replace_text
from autocaption_dagster.models.local.features import FeatureCache
from autocaption_dagster.models.local.network import Network, choose_device
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.progress import log
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.tables import Row
from autocaption_dagster.training.dpo import train
from autocaption_dagster.training.packed import Pair


@dataclass(frozen=True)
class Job:
    """`train`'s arguments, with what a process needs to load its own copy of the model."""

    spec: PinnedModel
    features: FeatureCache
    pairs: Sequence[Pair]
    settings: TrainingSettings
    seed: int
    folder: Path
    start: Path | None = None


def train_on(devices: Sequence[torch.device], job: Job) -> Row:
    """The batches, and so the weights, are those of one process."""
    threads = {"OMP_NUM_THREADS": str(max(torch.get_num_threads() // len(devices), 1))}
    sizes = dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(len(devices)))
    loopback = dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], socket.if_indextoname(1))
    with ExitStack() as stack:
        shared = Path(stack.enter_context(TemporaryDirectory()))
        (shared / "job").write_bytes(pickle.dumps(job))
        workers = []
        for rank, device in enumerate(devices):
            # accelerate takes the local rank for the card's number.
            ranks = {"RANK": rank, "LOCAL_RANK": rank if device.index is None else device.index}
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, shared, str(device)],
                stdin=subprocess.PIPE,
                env=os.environ | threads | sizes | loopback | {k: str(v) for k, v in ranks.items()},
            )
            workers.append(stack.enter_context(worker))
        while (codes := {worker.poll() for worker in workers}) != {0}:
            if (shared / "error").exists():
                raise UserError((shared / "error").read_text(encoding="utf-8"))
            if any(codes):
                raise UserError("a training process died; run again to resume from the last save")
            time.sleep(0.2)
        row: Row = json.loads((shared / "row").read_bytes())
        return row


def _end_with_the_run() -> None:
    """The run holds the other end of standard input, which closes however the run ends."""
    os.read(0, 1)
    os._exit(1)


def _work(shared: Path, device: torch.device) -> None:
    watch = threading.Thread(target=_end_with_the_run, daemon=True)
    watch.start()
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    job, rank = pickle.loads((shared / "job").read_bytes()), int(os.environ["RANK"])
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        (shared / "meeting").as_uri(),
        rank=rank,
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    try:
        network = Network(job.spec, device, job.features)
        row = train(network, job.pairs, job.settings, job.seed, job.folder, job.start)
    except UserError as error:
        replace_text(shared / "error", str(error))
        watch.join()  # Leaving now would bury the message under the others' tracebacks.
    if rank == 0:
        replace_text(shared / "row", json.dumps(row))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    _work(Path(sys.argv[1]), choose_device(sys.argv[2]))
