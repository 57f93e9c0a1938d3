import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.errors import UserError
from autocaption_dagster.records import parse_records

REQUIRED = {"path": ["video_path"], "genre": []}


def read(text, name="list.csv"):
    records = parse_records(text if isinstance(text, bytes) else text.encode(), name, REQUIRED)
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
