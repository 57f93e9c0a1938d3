import errno
import json
import sqlite3
import subprocess
import sys
from collections import Counter
from itertools import chain, count
from math import inf
from pathlib import Path

import pytest

from autocaption_dagster.models.cache import ReplyCache
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import tables_until
from autocaption_dagster.store.tables import TABLES
from support import contents, json_lines

CHAIN = ["video_index", *tables_until("preference_pairs")]
SHORT = {"thresholds": [0.8], "search": {"iterations": 1}}
SHORT["reflection"] = {"revisions": 1, "least_gap": 0.0}


def stored(home):
    store = Pipeline(home).store
    return {
        t: [row for head in store.heads(t) for row in store.read(head).to_pylist()] for t in CHAIN
    }


def asked(home):
    return [call["asked"] for call in json_lines((home / "calls.jsonl").read_text())]


def test_a_run_killed_at_any_write_or_moment_loses_only_the_call_in_flight(
    home, videos, tmp_path, calls_elsewhere
):
    for name in "cd":
        (videos / f"{name}.mp4").unlink()
    home.settings_file.unlink()
    home.write_settings(SHORT | {"videos": str(videos), "test_share": 0.0})
    script, trials = Path(__file__).with_name("killed.py"), tmp_path / "trials"
    output = subprocess.check_output([sys.executable, script, home.path, trials, "20"])
    assert json.loads(output)["boundaries"] > 3 * len(CHAIN)

    whole, needed = stored(trials / "undisturbed"), Counter(chain(*asked(trials / "undisturbed")))
    assert whole["preference_pairs"]
    for trial in trials.glob("*-*"):
        assert all(rows in ([], whole[t]) for t, rows in stored(trial / "killed").items()), trial
        assert stored(trial / "rerun") == whole, trial
        in_flight = asked(trial / "killed")[-1:] if "random" in trial.name else []
        assert Counter(chain(*asked(trial / "rerun"))) - needed <= Counter(*in_flight), trial


@pytest.mark.parametrize("share", [0, 0.15, 0.5, 0.8])
def test_a_full_disk_stops_the_run_and_loses_nothing(
    run, home, videos, scripted, monkeypatch, share
):
    room, writes, write_bytes = inf, count(), Path.write_bytes

    def filling(file, data):
        if next(writes) < room:
            return write_bytes(file, data)
        write_bytes(file, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", filling)
    undisturbed = Pipeline(home.path.with_name("other"), home.settings(SHORT).model_dump())
    undisturbed.run(videos, "preference_pairs")
    needed, room, writes = len(scripted.calls), share * next(writes), count()
    with pytest.raises(OSError, match="No space"):
        run(**SHORT)
    paid, room = len(scripted.calls), inf
    assert not list(home.path.rglob("*.draft"))
    assert contents(run(**SHORT), CHAIN[1:]) == contents(undisturbed, CHAIN[1:])
    assert paid + len(scripted.calls) == needed


def test_a_full_reply_cache_is_one_line_and_quarantines_nothing(
    cli, home, videos, scripted, monkeypatch
):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(ReplyCache, "put", full)
    result = cli("run", videos)
    assert result.code == 1 and "disk may be full" in result.err.splitlines()[-1]
    heads = [head for table in TABLES for head in Pipeline(home).store.manifests(table)]
    assert not any(entry.quarantined for head in heads for entry in head.videos.values())
