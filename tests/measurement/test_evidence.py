import shutil

import pytest

from autocaption_dagster.models.interface import Answer, Reply
from autocaption_dagster.pipeline.pipeline import Pipeline

MEASURED = "SELECT text, start_s, end_s FROM benchmark WHERE origin = 'measured' AND threshold = 1"


@pytest.fixture
def build(studio, home, scripted, tmp_path, monkeypatch):
    """The benchmark of a film in which one thing goes left, and is described as `said`."""
    film = studio.film(lambda t: studio.thing(studio.view(), 0.85 - 0.7 * t))
    (folder := tmp_path / "film").mkdir()
    shutil.copy(film.path, folder)

    def build(said, **settings):
        usual = type(scripted)._text
        monkeypatch.setattr(
            scripted, "_text", lambda r: said if r.opening == "A" else usual(scripted, r)
        )
        few = {"thresholds": [1.0], "search": {"iterations": 1}}
        with Pipeline(home, few | settings) as pipeline:
            pipeline.run(folder, "benchmark")
        return pipeline

    return build


def measured(pipeline):
    return {text: span for text, *span in pipeline.query(MEASURED).values()}


def test_a_thing_that_travels_is_named_from_a_close_up_and_has_its_times(build):
    points = measured(build("A brown dog is running."))
    assert points["The camera stays still."] == [None, None]
    assert points["A brown dog moves from right to left."] == pytest.approx([0, 3], abs=0.6)


def test_a_name_that_the_verifiers_reject_gives_no_event(build):
    points = measured(build("A purple cat is running."))
    assert points and not any("moves" in text for text in points)


def test_a_close_up_says_nothing_of_the_framing(build):
    pipeline = build("A close-up shot is shown.")
    [node] = pipeline.query("FROM mcts_trees WHERE action = 'track'").rows()
    assert not node["key_points"] and node["detail"] is None


def test_the_verifiers_see_the_close_up_that_the_describer_saw(build, scripted, monkeypatch):
    seen, answer = {}, scripted.answer

    async def noting(video, questions):
        seen.update(dict.fromkeys(questions, video.close_up))
        return await answer(video, questions)

    monkeypatch.setattr(scripted, "answer", noting)
    build("A rider is waving.")
    assert seen["Is there a rider? Answer yes or no."]


def test_without_measuring_a_tree_has_only_the_papers_nodes(build):
    pipeline = build("A brown dog is running.", measure=False)
    assert not measured(pipeline)
    assert not list(pipeline.query("FROM mcts_trees WHERE action IN ('track', 'measured')").rows())


def test_each_shot_is_described_and_verified_alone(studio, home, scripted, tmp_path, monkeypatch):
    film = studio.film(lambda t: studio.view(wall=int(t > 0.5)))
    (folder := tmp_path / "cut").mkdir()
    shutil.copy(film.path, folder)

    def shown(video):
        times = video.close_up.times if video.close_up else ()
        return times and ("fox" if max(times) < 1.5 else "hen" if min(times) > 1.5 else None)

    async def generate(video, requests):
        return [Reply(f"A {shown(video) or 'hen'} is eating.", False, 9, 5) for _ in requests]

    async def answer(video, questions):
        margins = [5.0 if (shown(video) or "nothing") in q else -5.0 for q in questions]
        return [Answer(margin > 0, margin, 9) for margin in margins]

    monkeypatch.setattr(scripted, "generate", generate)
    monkeypatch.setattr(scripted, "answer", answer)
    with Pipeline(home, {"thresholds": [1.0], "search": {"iterations": 1}}) as pipeline:
        pipeline.run(folder, "benchmark")
    sql = "SELECT text, round(start_s, 1), round(end_s, 1) FROM benchmark WHERE origin = 'search'"
    assert sorted(map(tuple, pipeline.query(sql).values())) == [
        ("A fox is eating.", 0, pytest.approx(1.5, abs=0.11)),
        ("A hen is eating.", pytest.approx(1.5, abs=0.11), 3),
    ]
