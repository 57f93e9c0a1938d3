import csv
import io
import json
import tracemalloc
from contextlib import contextmanager
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.benchmarks import score_file
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.records import parse_records, read_records

REQUIRED = {"path": ["video_path"], "genre": []}


@contextmanager
def peak_below(most):
    tracemalloc.start()
    try:
        yield
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < most


def read(text, name="list.csv"):
    data = io.BytesIO(text if isinstance(text, bytes) else text.encode())
    records = parse_records(data, name, REQUIRED)
    return [(record.text("path"), record.text("genre")) for record in records]


@pytest.mark.parametrize(
    "text",
    [
        "path,genre\na.mp4,1\nb c.mp4,\n",
        "\ufeffPath ; GENRE\r\na.mp4 ; 1\r\n;\r\n\r\nb c.mp4\r\n",
        "My videos, by path\n\nsep=\t\nVideo Path\tgenre\t\t\ra.mp4\t1\t\t\rb c.mp4\t\r",
        'genre,path\n1,a.mp4\ngenre,path\n"", "b c.mp4"',
        '{"video_path": "a.mp4", "genre": 1.0}\r\n\n{"PATH": "b c.mp4", "genre": null}',
    ],
)
def test_files_as_people_save_them_read_alike(text):
    assert read(text) == [("a.mp4", "1"), ("b c.mp4", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,genre\n".encode("utf-16"), "not UTF-8"),
        ("a.mp4,x\n", "no header row with the columns path, genre"),
        ("path,genre\n", "no rows"),
        ("path,genre\na,b.mp4,x\n", "line 2: more cells than the header"),
        ('path,genre\n"a.mp4,x\nb.mp4,y\n', "not valid CSV"),
        ("path,genre,Genre\na,b,c\n", "`genre` is given twice"),
        ('{"path": "a", "genre": ""}\n{"path": "b"', "line 2: each line should be one whole JSON"),
        ('{"path": "a"}', "line 1: there is no `genre`, only path"),
        ('{"path": ["a"], "genre": ""}', "path should be text"),
        ('{"path": ' + "[" * 100_000, "one whole JSON object"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_names_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


_CELL = st.text(st.sampled_from('ab ,;|\t"\n\u2028é')).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(_CELL, _CELL), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("path", "genre"), *rows])
    assert read(text.getvalue()) == rows


@pytest.mark.parametrize("name", ["list.csv", "list.jsonl"])
def test_a_line_that_is_too_long_is_refused_before_its_end(tmp_path, name):
    with (file := tmp_path / name).open("w") as text:
        text.truncate(100_000_000)
    with pytest.raises(UserError, match="line 1: a line has at most"), peak_below(40_000_000):
        list(read_records(file, REQUIRED))


@pytest.mark.parametrize(
    ("head", "line"), [("path,genre\n", "a.mp4,%s\n"), ("", '{"path": "a.mp4", "genre": "%s"}\n')]
)
def test_a_file_is_read_a_line_at_a_time(tmp_path, head, line):
    (file := tmp_path / "list").write_text(head + line % ("x" * 5000) * 2000)
    with peak_below(1_000_000):
        assert sum(1 for _ in read_records(file, REQUIRED)) == 2000


def test_evaluate_keeps_no_text_that_it_will_not_judge(home, scripted, tmp_path):
    long = "There is a dog. " * 300
    points = ([{"text": long if n else "There is a dog."}] for n in range(2000))
    files = {
        "references": (
            {"index": n, "group": "one", "passed_kp_list": p} for n, p in enumerate(points)
        ),
        "captions": (
            {"video": -n, "caption": long if n else "There is a dog."} for n in range(2000)
        ),
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
    with Pipeline(home) as pipeline:
        score = partial(score_file, pipeline, tmp_path / "captions", tmp_path / "references")
        score()  # The first call imports, and loads word lists.
        with peak_below(8_000_000):
            result = score()
    assert result["recall"] == 1 / 2000 and len(result["unknown"]) == len(result["missing"]) == 1999
