"""What makes one more video cheap must give what the plain way does."""

import shutil
from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from autocaption_dagster.checksum import Damaged
from autocaption_dagster.evaluation import audit
from autocaption_dagster.evaluation.survey import Survey
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.stages import pairs
from autocaption_dagster.rows import Verdict
from autocaption_dagster.store.layout import place
from autocaption_dagster.store.manifest import INDEX
from autocaption_dagster.store.tables import TABLES
from support import contents


def test_a_grown_home_has_what_one_built_at_once_has(run, home, videos, another_video, monkeypatch):
    run(None, build={"dpo": False})
    (videos / "e.mp4").write_bytes(another_video)
    paired, pairs_of = [], pairs.pairs_of
    monkeypatch.setattr(pairs, "pairs_of", lambda *a: paired.append(a) or pairs_of(*a))
    grown = run(None, build={"dpo": False})
    assert len(paired) == len(grown.settings.thresholds)  # The new video, and not the first batch.

    tables = [name for name in TABLES if grown.store.heads(name)]
    held = contents(grown, [*tables, "drops"])
    assert held["preference_pairs"] and held["judgements"]
    for table in ("preference_pairs", "captions", "judgements", "leaderboard", "benchmark_audit"):
        shutil.rmtree(home.path / "store" / "tables" / table)
    assert contents(run(None, build={"dpo": False}), held) == held

    run(reflection={"least_gap": 100.0})
    assert not list(grown.query("FROM preference_pairs").rows())


@pytest.mark.parametrize("seed", range(8))
def test_a_survey_finds_what_going_through_the_points_does(seed):
    random = Random(seed)

    def point(number):
        names = random.choice([["measurement"], ["a", "b"], ["a", "b"]])
        answers = (random.choice([True, True, False, None]) for _ in names)
        verdicts = [
            Verdict(n, a, random.random(), 0.0) for n, a in zip(names, answers, strict=True)
        ]
        passed = random.choice([True, False, None])
        return {
            "video_id": str(random.randrange(30)),
            "key_point_id": str(number),
            "passed": passed,
            "level": random.random() if passed else None,
            "verdicts": [verdict.to_row() for verdict in verdicts],
        }

    points, reviewed = (
        list(map(point, range(60))),
        set(map(str, random.sample(range(99), seed * 5))),
    )
    table, survey = pa.Table.from_pylist(points), Survey(0.5, reviewed)
    for batch in (table[:25], table[:0], table[25:]):
        survey.add(batch)

    passed = [point for point in points if point["passed"]]
    assert survey.usable == {point["video_id"] for point in passed}
    assert survey.kept == sum(point["level"] < 0.5 for point in passed)
    levels = {point["key_point_id"]: point["level"] for point in passed}
    assert survey.levels == {name: levels[name] for name in reviewed & levels.keys()}
    plain = [audit.answers_of(Verdict.from_rows(point["verdicts"])) for point in points]
    assert survey.answers == Counter(plain)
    for found in audit.pass_rates(survey.answers):
        given = [dict(answers).get(found["subject"]) for answers in plain]
        count = len(given) - given.count(None)
        assert (found["count"], found["value"]) == (count, given.count(True) / count)
    [found] = audit.agreement(survey.answers)
    both = [(answers.get("a"), answers.get("b")) for answers in map(dict, plain)]
    same = Counter(a == b for a, b in both if None not in (a, b))
    assert (found["count"], found["value"]) == (same.total(), same[True] / same.total())


def test_a_head_that_was_read_before_is_still_found_damaged(built):
    store = built().store
    assert store.head(INDEX) == Pipeline().store.head(INDEX)
    file = store.root / place(INDEX) / "current.json"
    file.write_bytes(file.read_bytes().replace(b"batch-0001", b"batch-0007"))
    with pytest.raises(Damaged):
        store.head(INDEX)
