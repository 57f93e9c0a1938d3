"""Cards, and the locks that keep two runs off one device."""

import getpass
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from autocaption_dagster.errors import UserError
from autocaption_dagster.files import locked, replace_text
from autocaption_dagster.progress import log


def card(index: int) -> str:
    """The machine's own name for a card, since CUDA_VISIBLE_DEVICES renumbers them."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return str(index)
    visible = os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split()
    if index >= len(visible):
        raise UserError(f"GPU {index} is needed, but CUDA_VISIBLE_DEVICES lists {len(visible)}")
    return visible[index]


def card_memory() -> dict[str, tuple[float, float]]:
    """Total and free GiB, by each card's number and by its id."""
    if not shutil.which("nvidia-smi"):
        return {}
    asked = ["--query-gpu=index,uuid,memory.total,memory.free", "--format=csv,noheader,nounits"]
    output = subprocess.run(["nvidia-smi", *asked], capture_output=True, text=True).stdout
    rows = [line.split(", ") for line in output.splitlines()]
    sized = [row for row in rows if len(row) == 4 and row[2].isdigit()]
    return {name: (int(row[2]) / 1024, int(row[3]) / 1024) for row in sized for name in row[:2]}


def claim_cards(count: int) -> ExitStack:
    """Shows this process, and those that it starts, only cards that no other worker here has.

    Workers past the last card share, and take turns. The claim lasts until the stack is closed.
    """
    stack, listed = ExitStack(), os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = [name for name in card_memory() if name.isdigit()]
    cards = numbers if listed is None else listed.replace(",", " ").split()
    groups = [cards[start : start + count] for start in range(0, len(cards) - count + 1, count)]
    for turn in itertools.count() if groups else ():
        group = groups[turn % len(groups)]
        with suppress(Timeout):
            file = _lock_file(f"worker-{turn // len(groups)}-{group[0]}")
            stack.enter_context(FileLock(file, blocking=False))
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(group)
            os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # As nvidia-smi numbers them.
            log.info("This worker has GPU %s.", ", ".join(group))
            break
    return stack


class DeviceLocks:
    def __init__(self, holder: str) -> None:
        self._holder = holder  # For those who wait.
        self._stack, self._held = ExitStack(), set[str]()

    def hold(self, devices: Iterable[str]) -> None:
        for device in sorted(set(devices) - self._held):  # One order, so that runs cannot deadlock.
            file = _lock_file(device)
            note = file.with_suffix(".holder")
            holder = f", held by {note.read_text(encoding='utf-8')}" if note.exists() else ""
            self._stack.enter_context(locked(file, f"device {device}{holder}"))
            replace_text(note, f"{self._holder} (process {os.getpid()})")
            self._held.add(device)

    def release(self) -> None:
        self._stack.close()
        self._held.clear()


def _lock_file(name: str) -> Path:
    name = f"autocaption-{getpass.getuser()}-{name.replace('/', '-')}.lock"
    return Path(tempfile.gettempdir(), name)
