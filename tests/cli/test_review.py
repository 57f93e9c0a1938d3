"""Review files as people send them back, and what their word does to the benchmark."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.store.encoding import to_parquet
from support import column

FOX, KITE = "A fox sleeps under the hedge.", "A yellow kite hangs in the sky."


def write(name, *rows):
    with Path(name).open("w") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return name


def read(name):
    with Path(name).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def rows(sql):
    return list(Pipeline().query(sql).rows())


def benchmark(threshold=0.8):
    points = rows(f"FROM benchmark WHERE threshold = {threshold}")
    return {point["key_point_id"]: point for point in points}


def by_people():
    return {p["text"]: p["category"] for p in benchmark().values() if p["origin"] == "person"}


@pytest.fixture
def send(built, cli):
    built("benchmark_audit")
    return lambda *lines: cli("review", write("back.csv", *lines))


@pytest.fixture
def sample(send, cli):
    assert cli("review", "sample.csv", "--draw", "3").code == 0
    return [line | {"verdict": "accept"} for line in read("sample.csv")]


@pytest.fixture
def point(send):
    """One of the test video's, at every threshold."""
    return min(key for key, point in benchmark().items() if point["split"] == "test")


def test_peoples_word_outlives_other_models_a_prune_and_an_upgrade_and_is_counted_apart(
    send, point, run, cli, monkeypatch
):
    before = benchmark()
    video, kept = before[point]["video_id"], max(before)
    [refused] = column(
        Pipeline(),
        f"SELECT min(key_point_id) FROM verified_key_points WHERE video_id = '{video}' "
        "AND reason LIKE 'rejected%'",
    )
    result = send(
        {"key_point_id": point, "text": FOX},
        {"key_point_id": refused, "verdict": "accept"},
        {"key_point_id": kept, "verdict": "accept"},
        {"video": "d.mp4", "text": KITE},
    )
    assert result.out == "2 accepted, 0 rejected, 1 corrected, 1 added\n"
    run("benchmark_audit")
    theirs = by_people()
    assert theirs.keys() == {FOX, KITE} and theirs[FOX] == before[point]["category"]
    assert len(benchmark()) == len(before) + 2 and point not in benchmark(0.9)
    counted = "SELECT subject, count FROM benchmark_audit WHERE topic = 'people'"
    assert set(Pipeline().query(counted).values()) == {
        ("corrected", 1),
        ("added", 1),
        ("restored", 1),
    }
    assert cli("export", "benchmark", "frozen").code == 0
    tested = [key for key, each in benchmark().items() if each["split"] == "test"]
    checked = 1 + (kept in tested)
    card = Path("frozen/README.md").read_text()
    assert f"| 0.8 | {len(tested) - checked - 2} | {checked} | 1 | 1 |" in card

    monkeypatch.setattr("support.SENTENCES", ["A man rides a bicycle.", "The sea is calm."] * 2)
    other = {"roles": {"describer": "smolvlm2-256m"}, "seed": 7}
    run("benchmark", **other)
    assert cli("prune").code == 0
    for table in ("mcts_trees", "verified_key_points", "benchmark"):  # As a new release would.
        monkeypatch.setitem(STAGES, table, replace(STAGES[table], code_version=1000))
    run("benchmark", **other)
    assert refused not in column(Pipeline(), "SELECT key_point_id FROM verified_key_points")
    assert by_people() == theirs and {refused, kept} < benchmark().keys()


def test_a_store_of_an_earlier_release_takes_reviews_beside_its_own(home, cli, scripted):
    shutil.copytree(Path(__file__).parents[1] / "store/format-1", home.path / "store")
    [first, second] = rows("FROM benchmark LIMIT 2")
    old = dict.fromkeys(["key_point_id", "video_id", "text"], pa.string())
    old = pa.schema(old | {"accepted": pa.bool_(), "reviewed": pa.timestamp("us")})
    (home.path / "store/reviews").mkdir()
    file = home.path / f"store/reviews/{0:012d}-a.parquet"
    file.write_bytes(to_parquet([first | {"accepted": False}], old, {}))
    lines = {"key_point_id": second["key_point_id"], "text": FOX}
    assert cli("review", write("back.csv", lines)).code == 0
    found = Pipeline().status().external("benchmark")
    words = {review["text"]: review["accepted"] for each in found.values() for review in each}
    assert words == {first["text"]: False, second["text"]: False, FOX: True}


def test_a_later_line_replaces_a_correction_or_takes_it_back(send, point, run):
    was = benchmark()[point]["text"]
    send({"key_point_id": point, "text": FOX})
    send({"key_point_id": point, "text": KITE, "verdict": "reject", "category": "Environment"})
    run("benchmark")
    assert by_people() == {KITE: "environment"}
    assert "overturn" in send({"key_point_id": point, "text": was, "verdict": "ok"}).err
    run("benchmark")
    assert not by_people() and point in benchmark()


def test_an_older_verdict_never_reverses_a_newer_one(send, point):
    first = {"key_point_id": point, "verdict": "accept", "reviewed": "2020-01-01T10:00:00Z"}
    send(first)
    send(first | {"verdict": "reject", "reviewed": "2020-01-01T11:00:00Z"})
    assert "a newer review stands: back.csv, line 2" in send(first).err
    assert column(Pipeline(), "SELECT accepted FROM reviews") == [True, False]


def test_json_lines_need_only_the_fields_that_they_use(send, point, cli):
    lines = [{"video": "a.mp4", "text": KITE}, {"key_point_id": point, "verdict": False}]
    Path("back.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for _ in range(2):
        assert cli("review", "back.jsonl").out == "0 accepted, 1 rejected, 1 added\n"
    assert len(rows("FROM reviews")) == 2


def test_a_sample_drawn_as_json_lines_is_taken_back(built, cli):
    built("benchmark_audit")
    file = Path("sample.jsonl")
    assert cli("review", file, "--draw", "3").code == 0
    file.write_text(file.read_text().replace('"verdict": null', '"verdict": "accept"'))
    assert cli("review", file).out == "3 accepted, 0 rejected\n"


def test_a_mistake_refuses_the_whole_file(send, sample):
    one, two, three = sample
    other = next(line for line in (two, three) if line["text"] != one["text"])
    for lines, cause in [
        ([one, two | {"video": "elsewhere.mp4"}], "`video` was changed"),
        ([one, two | {"category": "weather"}], "no category 'weather'"),
        ([one, two | {"text": "word " * 300}], "at most 1,000"),
        ([one, two | {"text": two["text"] + "\0"}], "stray character"),
        ([one, {"text": FOX}], "needs a `video`"),
        ([one, {"text": FOX, "video": "z.mp4"}], "no video 'z.mp4'"),
        ([one, one | {"text": FOX}], "another text"),
        ([one | {"text": other["text"]}, other | {"text": one["text"]}], "shifted"),
    ]:
        result = send(*lines)
        assert result.code == 1 and cause in result.err and "line 3" in result.err
    assert not rows("FROM reviews")


def test_what_a_spreadsheet_does_is_no_edit(send, sample):
    one, two, three = sample
    spaced = f"'{one['text']}\u200b".replace(" ", "\u00a0 ")
    result = send(
        one | {"text": spaced, "category": one["category"].title()},
        two | {"text": "", "video": "D:" + two["video"].replace("/", "\\")},
        three | {"note": "fine"},
    )
    assert result.out == "3 accepted, 0 rejected\n" and "the columns note" in result.err


def test_a_sample_outlives_a_rename(run, cli, videos):
    run("benchmark", limit=1)
    cli("review", "sample.csv", "--draw", "3")
    for file in list(videos.iterdir()):
        file.rename(file.with_stem(f"new {file.stem}"))
    run("benchmark", limit=1)
    lines = (line | {"verdict": "yes"} for line in read("sample.csv"))
    assert cli("review", write("back.csv", *lines)).out == "3 accepted, 0 rejected\n"


def test_doubtful_points_come_first_and_stay_out_of_the_estimate(send, cli, run):
    def estimate():
        run("benchmark_audit")
        return rows("FROM benchmark_audit WHERE topic = 'review' AND threshold = 0.9")[0]

    cli("review", "doubts.csv", "--draw", "12", "--doubtful")
    assert not any(map(Pipeline().status().stale, ("benchmark", "benchmark_audit")))
    bar = "CASE category WHEN 'action' THEN 1.5 WHEN 'camera' THEN 1 ELSE 2.25 END"
    doubts = f"SELECT key_point_id, abs(list_avg([v.margin FOR v IN verdicts]) - {bar})"
    doubt = dict(Pipeline().query(f"{doubts} FROM verified_key_points").values())
    drawn = [doubt[line["key_point_id"]] for line in read("doubts.csv")]
    assert drawn == sorted(drawn) and drawn[-1] < 4  # The scripted refusals are surer than that.
    send(*({"key_point_id": line["key_point_id"], "verdict": "no"} for line in read("doubts.csv")))
    assert estimate()["count"] == 0

    cli("review", "all.csv", "--draw", "1000")
    result = send(*(line | {"verdict": "yes"} for line in read("all.csv")))
    assert "Suggested cut-offs, aiming at a precision of 0.9" in result.err
    [kept] = column(Pipeline(), "SELECT count(*) FROM verified_key_points WHERE level < 0.9")
    found = estimate()
    assert (found["count"], found["value"]) == (kept, (kept - 12) / kept)
    assert found["flagged"] == (found["value"] < 0.8)
