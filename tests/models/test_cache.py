import sqlite3
from contextlib import closing
from random import Random

from autocaption_dagster.models import cache
from autocaption_dagster.models.cache import ReplyCache


def test_recent_replies_are_those_that_the_file_holds(tmp_path, monkeypatch):
    """Closing a cache makes it forget, so the plain one reads its file each time."""
    monkeypatch.setattr(cache, "_MOST_RECENT", 4)
    files, random = [tmp_path / "kept.sqlite", tmp_path / "plain.sqlite"], Random(0)
    kept, plain = map(ReplyCache, files)
    assert kept.get(["a"]) == plain.get(["a"]) == {}
    for step in range(300):
        keys, video = random.sample("abcdefg", 2), random.choice([None, "x", "y"])
        method, *arguments = random.choice(
            [
                *(3 * [("get", keys), ("claim", keys, video)]),
                ("put", {keys[0]: {"text": step}}, video),
                ("delete", keys[:1], [video]),
            ]
        )
        assert getattr(kept, method)(*arguments) == getattr(plain, method)(*arguments)
        plain.close()
        assert rows(files[0]) == rows(files[1])
    kept.close()


def rows(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT * FROM replies ORDER BY key").fetchall()
