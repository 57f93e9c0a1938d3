import json

from autocaption_dagster.measurement import measure
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.search import verification
from autocaption_dagster.search.verification import verify
from support import column

CLAIMS = ["The camera pans right.", "There is a dog.", "The camera is still."]


def test_a_settled_claim_has_one_verdict_and_costs_no_question(studio, roles, scripted):
    video = studio.film(lambda t: studio.view(0.4 * t))
    pans, dog, still = roles.run(verify(CLAIMS, video, roles))
    assert [(v.verifier, v.accepted, v.margin) for v in pans.verdicts + still.verdicts] == [
        ("measurement", True, None),
        ("measurement", False, None),
    ]
    assert (pans.passed, still.passed, len(dog.verdicts)) == (True, False, 2)
    assert "dog" in str(scripted.calls) and "camera" not in str(scripted.calls)


def test_with_measure_off_the_models_are_asked_and_no_recipe_names_it(studio, home, scripted):
    video = studio.film(lambda t: studio.view(0.4 * t))
    for on in (True, False):
        with Pipeline(home, {"measure": on}) as pipeline:
            roles = pipeline.roles
            [point] = roles.run(verify(CLAIMS[:1], video, roles))
            _, recipe = roles.describe(["verifiers"], pin=True)
        assert len(point.verdicts) == (1 if on else 2)
        assert ("measurement.version" in recipe) is on


def test_measured_verdicts_go_through_reflection_and_the_audit(studio, run, home, monkeypatch):
    still = measure(studio.film(lambda t: studio.view()))
    monkeypatch.setattr(verification, "measure", lambda video: still)
    lines = [{"video": f"{name}.mp4", "caption": "The camera stays still."} for name in "abcd"]
    (home.path / "mine.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run("preference_pairs", search={"iterations": 8})
    pipeline = run(
        "benchmark_audit", search={"iterations": 8}, evaluation={"imported": ["mine.jsonl"]}
    )
    verdicts = column(
        pipeline, "SELECT verdicts FROM verified_key_points WHERE text LIKE '%still%'"
    )
    assert {tuple(v["verifier"] for v in given) for given in verdicts} == {("measurement",)}
    found = {row["subject"]: row for row in pipeline.query("FROM benchmark_audit").rows()}
    assert not found["measurement"]["flagged"]
    assert sum(str(subject).endswith(" alone") for subject in found) == 2
    assert not column(pipeline, "SELECT reason FROM drops WHERE reason LIKE 'failed%'")
