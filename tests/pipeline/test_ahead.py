import sqlite3
from contextlib import closing
from dataclasses import replace

from autocaption_dagster.errors import BadVideo
from autocaption_dagster.home import Home
from autocaption_dagster.measurement import measure
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.search import verification
from autocaption_dagster.video.video import Video
from support import contents


def owned_replies(home):
    with closing(sqlite3.connect(home.path / "cache" / "replies.sqlite")) as cache:
        return cache.execute("SELECT key, reply, video FROM replies ORDER BY key").fetchall()


def test_measuring_ahead_gives_what_measuring_in_turn_does(
    run, home, videos, scripted, monkeypatch
):
    events, bad = [], Video.from_file(videos / "b.mp4").id

    def measuring(video):
        events.append(("measure", video.id))
        if video.id == bad:
            raise BadVideo("it ends early")
        return measure(video)

    monkeypatch.setattr(verification, "measure", measuring)
    scripted.before_call = lambda video: events.append(("ask", video.id))
    ahead = run("mcts_trees")
    asked = [video for what, video in events if what == "ask"]
    first, second, *_ = dict.fromkeys(asked)
    ends = max(place for place, event in enumerate(events) if event == ("ask", first))
    assert events.index(("measure", second)) < ends

    monkeypatch.setitem(STAGES, "mcts_trees", replace(STAGES["mcts_trees"], prepare=None))
    other = Home.at(home.path.with_name("other"))
    with Pipeline(other, home.settings().model_dump()) as in_turn:
        in_turn.run(videos, "mcts_trees")
    assert contents(ahead, ["mcts_trees", "drops"]) == contents(in_turn, ["mcts_trees", "drops"])
    assert owned_replies(home) == owned_replies(other)
    assert list(ahead.query("SELECT reason FROM drops").values()) == [("it ends early",)]
