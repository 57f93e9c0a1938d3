"""The manual's commands and examples, run with scripted models and a tiny captioner."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer

from autocaption_dagster.cli import app
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.records import read_records
from autocaption_dagster.settings.layers import resolve
from support import write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEVER_END = ("ui", "worker", "serve")  # Their options are checked, and other tests run them.


def blocks(language, pages=PAGES):
    texts = [page.read_text() for page in pages]
    return [
        block for text in texts for block in re.findall(f"(?ms)^```{language}\n(.*?)^```", text)
    ]


def commands(script, folder):
    """What the shell would pass to `autocaption`. It can find no other program."""
    recorder = 'autocaption() { printf "%s\\0" "$@" "" >&2; }; command_not_found_handle() { :; }'
    own = "".join(line for line in script.splitlines(True) if not line.startswith("."))
    scratch = shutil.copytree(folder, folder.with_name("shell"), symlinks=True)
    told = subprocess.run(
        ["bash", "-c", f"{recorder}; PATH=/none\n{own}"],
        cwd=scratch,
        capture_output=True,
        text=True,
    )
    shutil.rmtree(scratch)
    return [call.split("\0") for call in told.stderr.split("\0\0") if call]


@pytest.fixture
def desk(home, videos, tmp_path, tiny_model, scripted, monkeypatch):
    """A folder with a built home, and a file for each name that the manual uses."""
    home.settings_file.unlink()
    quick = {"search": {"iterations": 2}, "reflection": {"revisions": 1}, "training": {"epochs": 1}}
    home.write_settings(
        quick | {"batch_size": 1, "test_share": 0.3, "roles": {"captioner": str(tiny_model)}}
    )
    with Pipeline(home, {"build": {"dataset": True}}) as pipeline:
        pipeline.run(videos)
    (folder := tmp_path / "desk").mkdir()
    monkeypatch.chdir(folder)
    for name in ("my-videos", "long-videos", "VIDEOS", "CLIPS", "dream", "vdc"):
        (folder / name).symlink_to(videos)
    (folder / "clip.mp4").symlink_to(videos / "a.mp4")
    (folder / "interview.mp4").symlink_to(videos / "b.mp4")
    dog, parts = "There is a dog.", ("short", "camera", "background", "main_object", "detailed")
    lines = {
        **{
            f"{name}.jsonl": {"video": "d.mp4", "caption": dog}
            for name in ("captions", "base", "tuned")
        },
        "claims.jsonl": {"clip": "a.mp4", "claim": dog, "label": True},
        "DREAM-1k.jsonl": {
            "idx": "d",
            "dataset": "pets",
            "messages": [{"role": "assistant", "content": [{"type": "text", "reference": dog}]}],
            "extra_info": {"events": [dog]},
        },
        **{
            f"post_eval/{part}.jsonl": {"d": [{"question": "What is there?", "answer": "A dog."}]}
            for part in parts
        },
    }
    (folder / "post_eval").mkdir()
    for name, line in lines.items():
        (folder / name).write_text(json.dumps(line))
    (folder / "captions.csv").write_text(f"video,caption\nd.mp4,{dog}\n")
    return folder


def test_every_command_and_example_runs(desk, cli, home):
    program = typer.main.get_command(app)
    calls = [call for script in blocks("sh") for call in commands(script, desk)]
    assert {call[0] for call in calls} >= set(program.commands) - {"demo", "frames", "serve"}
    # One that writes a folder or a file goes before those that read it.
    turns = {"export": -1, "forget": 1}
    for call in sorted(
        map(list, dict.fromkeys(map(tuple, calls))), key=lambda c: turns.get(c[0], 0)
    ):
        if call[0] in NEVER_END or call[0] == "demo":
            program.commands[call[0]].make_context(call[0], call[1:])
            continue
        if call[0] == "init":
            call += ["--home", f"fresh-{len(list(desk.iterdir()))}"]
        if call[0] == "run" and "--home" in call:
            call += ["--until", "raw_videos"]  # Another home would want real weights.
        if call[:2] == ["review", "sample.csv"] and "--draw" not in call:
            point = next(read_records(sample := desk / "sample.csv", {"verdict": []})).text(
                "key_point_id"
            )
            sample.write_text(f"key_point_id,verdict\n{point},accept")
        result = cli(*call)
        assert result.code == 0, (call, result.err)

    (desk / "autocaption-home").symlink_to(home.path)
    [names] = Pipeline(home).query("FROM dpo_checkpoint WHERE threshold = 0.8").rows()
    for example in blocks("python"):
        exec(example, dict(names, base_revision=None))
    write_video(desk / "my-videos" / "recording.mp4", 7, times=range(0, 2500, 100))
    with Pipeline(home, {"limits": {"seconds": 2.2}}) as pipeline:
        pipeline.run(until="raw_videos")  # So that there are clips to ask about.
    for statement in (s for block in blocks("sql") for s in block.split(";") if s.strip()):
        assert Pipeline(home).query(statement).arrow.num_rows, statement


def without_counts(text):
    return re.sub(r"(?<![\d.-])\d+(?![\d.])", "N", " ".join(text.split()))


def test_the_walk_through_prints_what_it_shows(home, videos, scripted, trained, cli, tmp_path):
    """Its figures and key points are the real models', so those may differ."""
    (desk := tmp_path / "desk").mkdir()
    (tmp_path / "my-videos").symlink_to(videos)
    page = [ROOT / "docs" / "walkthrough.md"]
    for script, shown in zip(blocks("sh", page), blocks("text", page), strict=True):
        results = [cli(*call) for call in commands(script, desk)]
        assert not any(result.code for result in results)
        printed = "\n".join(result.err + result.out for result in results)
        lines = shown.splitlines()
        for line in lines[:1] if "query" in script else lines:
            assert without_counts(line.removesuffix("…")) in without_counts(printed)
    assert "too close to tell" in cli("query", "SELECT outcome FROM comparisons").out


def test_every_example_of_settings_is_valid():
    examples = [block for block in blocks("toml") if not block.startswith("# prompts/")]
    assert all(resolve(tomllib.loads(example)) for example in examples) and examples


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, (file, anchor)
    for name in re.findall(r"(?m)(?:^|`)make ([a-z-]+)", text):
        assert f"\n{name}:" in (ROOT / "Makefile").read_text()
