"""A drawn sample that comes back with more changed than its verdicts."""

import csv

import pytest

from autocaption_dagster.pipeline.pipeline import Pipeline
from support import column


@pytest.fixture
def review(run, cli, tmp_path):
    """Accepts a whole sample, with these cells of its second point changed."""
    run("benchmark")
    assert cli("review", "sample.csv", "--draw", "3").code == 0

    def review(**cells):
        with (tmp_path / "sample.csv").open(encoding="utf-8-sig") as file:
            rows = [row | {"verdict": "accept"} for row in csv.DictReader(file)]
        rows[1] |= {name: edit(rows[1].get(name)) for name, edit in cells.items()}
        with (tmp_path / "back.csv").open("w") as file:
            (writer := csv.DictWriter(file, list(rows[1]))).writeheader()
            writer.writerows(rows)
        return cli("review", "back.csv"), len(column(Pipeline(), "SELECT text FROM reviews"))

    return review


def test_an_edited_point_refuses_the_whole_file(review):
    other = {"text": lambda _: "There is a fox."}
    for cells, cause in [
        (other, "`text` was changed"),
        (other | {"verdict": lambda _: "reject"}, "`text` was changed"),
        (other | {"verdict": lambda _: ""}, "`text` was changed"),
        ({"text": str.upper}, "`text` was changed"),
        ({"category": lambda was: "camera" if was != "camera" else "action"}, "`category` was"),
        ({"video": lambda _: "elsewhere.mp4"}, "`video` was changed"),
        (other | dict.fromkeys(["key_point_id", "verdict"], lambda _: ""), "cannot add a point"),
    ]:
        result, kept = review(**cells)
        assert (result.code, kept) == (1, 0) and "back.csv, line 3" in result.err
        assert cause in result.err


@pytest.mark.parametrize(
    "cells",
    [
        {"text": lambda text: f"'{text} ".replace(" ", "\u00a0 "), "category": str.title},
        {"text": lambda _: "", "video": lambda path: "D:" + path.replace("/", "\\")},
    ],
)
def test_what_a_spreadsheet_does_is_no_edit(review, cells):
    result, kept = review(**cells)
    assert (result.code, kept) == (0, 3)


def test_a_sample_outlives_a_rename(review, run, videos):
    for file in list(videos.iterdir()):
        file.rename(file.with_stem(f"new {file.stem}"))
    run("benchmark")
    assert review()[1] == 3


def test_a_column_that_is_not_kept_is_named(review):
    result, kept = review(correction=lambda _: "There is a fox.")
    assert kept == 3 and "not the columns correction" in result.err
