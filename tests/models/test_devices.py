import os
import threading
from contextlib import ExitStack

import pytest

from autocaption_dagster.models import devices
from autocaption_dagster.models.devices import DeviceLocks, claim_cards
from autocaption_dagster.settings.layers import resolve
from support import wait_until


@pytest.mark.parametrize(
    ("visible", "count", "claimed"),
    [
        (None, 1, ["0", "1", "2", "3", "0"]),
        (None, 2, ["0,1", "2,3", "0,1"]),
        ("5,7", 1, ["5", "7", "5"]),
        ("", 1, [""]),
        (None, 8, [None]),
    ],
)
def test_each_worker_on_a_machine_gets_cards_of_its_own(monkeypatch, visible, count, claimed):
    names = [name for number in "0123" for name in (number, f"GPU-{number}")]
    monkeypatch.setattr(devices, "card_memory", lambda: dict.fromkeys(names, (80, 80)))
    found = []
    with ExitStack() as workers:
        for _ in claimed:
            given = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
            monkeypatch.setattr(os, "environ", given)
            workers.enter_context(claim_cards(count))
            found.append(given.get("CUDA_VISIBLE_DEVICES"))
    assert found == claimed


def test_a_run_counts_on_the_cards_of_its_servers_and_of_its_training():
    layers = [{}, {"profile": "paper"}, {"device": "cuda:1", "training": {"processes": 2}}]
    assert [resolve(layer).cards for layer in layers] == [1, 4, 3]


def test_a_wait_for_a_device_names_the_run_that_holds_it(caplog):
    caplog.set_level("INFO", "autocaption")
    first, second = DeviceLocks("run one"), DeviceLocks("run two")
    first.hold(["cpu"])
    waiting = threading.Thread(target=second.hold, args=[["cpu"]])
    waiting.start()
    try:
        wait_until(
            lambda: f"device cpu, held by run one (process {os.getpid()})" in caplog.text, 10
        )
    finally:
        first.release()
        waiting.join()
        second.release()
