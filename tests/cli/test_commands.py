import csv
import io
import json
import signal
import socket
import subprocess
import sys

import pytest
from PIL import Image

from support import json_lines


def test_run_fills_the_tables_and_a_second_run_starts_no_work(cli, home, videos, scripted):
    assert cli("run", videos, "--until", "preference_pairs").code == 0
    counts = cli(
        "query",
        "SELECT threshold, count(*) > 0 AS some FROM preference_pairs GROUP BY 1 ORDER BY 1",
        "--format",
        "jsonl",
    )
    assert json_lines(counts.out) == [
        {"threshold": 0.8, "some": True},
        {"threshold": 0.9, "some": True},
    ]
    scripted.calls.clear()
    again = cli("run", "--until", "preference_pairs")
    assert (again.code, again.out, scripted.calls) == (0, "", [])
    assert "mcts_trees" not in again.err


def test_set_reaches_the_run_and_leaves_the_file_alone(cli, home, videos, scripted):
    cli(
        "run",
        videos,
        "--until",
        "mcts_trees",
        "--limit",
        1,
        "--set",
        "search.iterations=1",
        "--set",
        "models.m.name=my/model",
        "--set",
        "roles.describer=m",
    )
    found = cli(
        "query", "SELECT count(*) AS n, any_value(models) AS m FROM mcts_trees", "--format", "jsonl"
    )
    [row] = json_lines(found.out)
    assert (row["n"], row["m"]["describer"]) == (5, "my/model@main")  # With the checklist.
    assert "mcts_trees is stale" in found.err
    assert home.settings().search.iterations == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing"], "missing does not exist"),
        (["run", "~missing"], "~missing does not exist"),
        (["run", "empty"], "empty holds no videos"),
        (["run"], "name a folder of videos"),
        (["run", "empty", "--until", "bench"], "no table 'bench'"),
        (["run", "empty", "--set", "search.alpha=2"], "search.alpha = 2"),
        (["demo", "--set", "nonsense=1"], "unknown setting nonsense"),
        (["init", "--profile", "tpu"], "no profile 'tpu'"),
        (["query", "FROM benchmark"], "there is no home at"),
        (["frames", "bad.mp4", "--out", "out"], "bad.mp4: not a readable video"),
        (["caption", "missing.mp4"], "missing.mp4 is not a file"),
        (["verify", "missing.jsonl", "--videos", "."], "missing.jsonl"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing_behind(cli, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad.mp4").write_text("no")
    result = cli(*arguments)
    assert (result.code, result.out) == (1, "")
    assert cause in result.err and result.err.count("\n") == 1
    assert not (tmp_path / "home").exists()


def test_a_mistake_inside_a_dagster_run_is_one_line_too(cli, home, videos, scripted):
    cli("run", videos, "--until", "raw_videos")
    result = cli("run", "--set", "test_share=1")
    assert result.code == 1 and result.err.count("\n") == 1
    assert result.err.startswith("Error: test_share = 1.0 would move a.mp4")


def test_unreadable_videos_are_named_and_a_folder_of_nothing_else_fails(cli, tmp_path, scripted):
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips" / "bad.mp4").touch()
    result = cli("run", "clips")
    assert "bad.mp4: the file is empty" in result.err
    assert result.code == 1 and "every video is quarantined" in result.err


def test_an_interrupted_run_says_that_its_work_is_kept(cli, home, videos, scripted):
    scripted.before_call = lambda _: signal.raise_signal(signal.SIGINT)
    result = cli("run", videos)
    assert result.code == 130 and "run again" in result.err


def test_the_ui_refuses_a_port_that_is_taken(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("ui", "--port", taken.getsockname()[1])
    assert result.code == 1 and "choose another --port" in result.err


def test_init_keeps_its_values_and_never_overwrites(cli):
    assert cli("init", "--set", "thresholds=[0.85]").code == 0
    assert "exists already" in cli("init").err
    assert "dpo_checkpoint [0.85]" in cli("lineage", "dpo_checkpoint").out


def test_lineage_shows_threshold_versions_models_and_why_it_is_stale(cli, run):
    pipeline = run()
    arguments = ["lineage", "preference_pairs", "--threshold", "0.9"]
    [facts] = json_lines(cli(*arguments, "--format", "jsonl").out)
    assert (facts["threshold"], facts["state"]) == (0.9, "up to date")
    versions = pipeline.query("SELECT DISTINCT batch, version FROM benchmark WHERE threshold = 0.9")
    assert all(facts["upstream"][f"benchmark [{b}, 0.9]"] == v for b, v in versions.values())
    assert "blip" in facts["models"]["mcts_trees"]["verifier_1"]
    assert "upstream mcts_trees: setting seed: 0 -> 5" in cli(*arguments, "--set", "seed=5").out
    assert "no threshold 0.5, only 0.8, 0.9" in cli("lineage", "benchmark", "--threshold", 0.5).err


def test_text_stays_text_in_terminals_and_spreadsheets(cli, home):
    sql = "SELECT '=cmd()' AS a, '[red]x[/red]' || chr(27) || '[2J' AS b, -1 AS c, NULL AS d"
    assert list(csv.reader(io.StringIO(cli("query", sql, "--format", "csv").out)))[1] == [
        "'=cmd()", "[red]x[/red]\x1b[2J", "-1", "",
    ]  # fmt: skip
    assert "[red]x[/red]\\x1b[2J" in cli("query", sql).out


def test_jsonl_holds_numbers_as_numbers_and_loses_no_column(cli, home):
    sql = "SELECT sum(n) AS total, 0.5 AS half, 'nan'::DOUBLE AS bad FROM range(4) t(n)"
    assert cli("query", sql, "--format", "jsonl").out == '{"total": 6, "half": 0.5, "bad": null}\n'
    assert "two columns named a" in cli("query", "SELECT 1 a, 2 a", "--format", "jsonl").err


def test_a_map_is_printed_whatever_the_type_of_its_keys(cli, home):
    sql = "SELECT histogram(DATE '2020-01-01') AS days, histogram(0.5) AS halves"
    [row] = json_lines(cli("query", sql, "--format", "jsonl").out)
    assert row == {"days": {"2020-01-01": 1}, "halves": {"0.5": 1}}
    assert '{"2020-01-01": 1}' in cli("query", sql).out


def test_frames_are_named_in_time_order(cli, videos, tmp_path):
    assert cli("frames", videos / "a.mp4", "--count", 12, "--out", "out").code == 0
    reds = [Image.open(file).getpixel((40, 30))[0] for file in sorted((tmp_path / "out").iterdir())]
    assert len(set(reds)) == 12 and reds == sorted(reds)


def write_claims(path, *lines):
    path.write_text(
        "\ufeff" + "\r\n\r\n".join(json.dumps(line) for line in lines), encoding="utf-8"
    )
    return path


def test_verify_prints_each_claim_back_in_order_with_precision_and_recall(
    cli, videos, scripted, tmp_path
):
    claims = [
        {"clip": "b.mp4", "claim": "There is a dog.", "label": True, "note": "kept"},
        {"clip": "a.mp4", "claim": "There is a cat.", "label": True},
        {"clip": "b.mp4", "claim": "There is a tree.", "label": False},
        {"clip": "b.mp4", "claim": "There is a ball.", "label": "TRUE"},
        {"clip": "a.mp4", "claim": "There\u00a0is a fence."},
    ]
    result = cli("verify", write_claims(tmp_path / "claims.jsonl", *claims), "--videos", videos)
    rows = json_lines(result.out)
    assert all(claim.items() <= row.items() for claim, row in zip(claims, rows, strict=True))
    assert [row["passed"] for row in rows] == [True, False, True, True, True]
    assert len(rows[0]["verdicts"]) == 2 and rows[-1]["questions"] == ["Is there a fence?"]
    assert "precision 0.667 (2 of 3), recall 0.667 (2 of 3)" in result.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"clip": "a.mp4"}, "there is no `claim`"),
        ({"clip": "z.mp4", "claim": "x"}, "has no clip z.mp4"),
        ({"clip": "a.mp4", "claim": "x", "label": "maybe"}, "label: "),
        ([1], "one whole JSON object"),
    ],
)
def test_verify_names_the_line_of_a_bad_claim(cli, videos, scripted, tmp_path, line, cause):
    file = write_claims(tmp_path / "claims.jsonl", {"clip": "a.mp4", "claim": "Fine."}, line)
    result = cli("verify", file, "--videos", videos)
    assert result.code == 1 and "line 3" in result.err and cause in result.err
    assert scripted.calls == []


def test_an_unreadable_clip_gives_null_and_not_a_no(cli, videos, tiny_model, tmp_path):
    (videos / "bad.mp4").touch()
    file = write_claims(
        tmp_path / "c.jsonl", *({"clip": c, "claim": "It rains."} for c in ("bad.mp4", "a.mp4"))
    )
    result = cli("verify", file, "--videos", videos, "--set", f"roles.verifiers=['{tiny_model}']")
    assert [row["passed"] is None for row in json_lines(result.out)] == [True, False]
    assert result.code == 1 and "bad.mp4: the file is empty" in result.err


def test_caption_uses_the_adapter_on_the_model_that_it_was_trained_on(
    cli, run, videos, tiny_model, monkeypatch
):
    run(
        "dpo_checkpoint",
        thresholds=[0.8],
        roles={"captioner": str(tiny_model)},
        training={"learning_rate": 0.01},
    )
    home = f"--home={videos.parent / 'home'}"
    monkeypatch.undo()  # The tiny model now writes the captions.
    arguments = ["caption", videos / "a.mp4", home, "--set", "reflection.sampling.max_tokens=6"]
    [base] = json_lines(cli(*arguments, "--set", f"roles.captioner={tiny_model}").out)
    [tuned] = json_lines(cli(*arguments, "--checkpoint", 0.8).out)
    assert base["video"] == tuned["video"] == str(videos / "a.mp4")
    assert base["caption"] != tuned["caption"]
    assert "thresholds with a dpo_checkpoint: 0.8" in cli(*arguments, "--checkpoint", 0.9).err


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cli", {"torch", "dagster", "duckdb"}),
        ("pipeline.pipeline", {"torch", "dagster", "pandas"}),
        ("definitions", {"torch"}),
    ],
)
def test_heavy_libraries_are_imported_only_where_they_run(module, unwanted):
    script = f"import sys, autocaption_dagster.{module}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )


def test_a_command_that_loaded_torchs_compiler_ends_quietly():
    script = "import torch._dynamo; from autocaption_dagster.cli import program; program()"
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
