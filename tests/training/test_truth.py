"""The reader that perf/learning scores captions with."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def truth(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "perf" / "learning")
    return import_module("truth")


@pytest.mark.parametrize("seed", range(5))
def test_a_caption_of_the_whole_truth_claims_just_the_facts(truth, seed):
    scene = import_module("scenes").Scene.from_seed(seed)
    said = [f"There is a {t.colour} {t.kind} at the {t.place}." for t in scene.things]
    said += [f"The {t.kind} moves {t.direction}." for t in scene.things if t.direction]
    assert truth.claims(" ".join([*said, f"The background is {scene.background}."])) == scene.facts


@pytest.mark.parametrize(
    ("caption", "claimed"),
    [
        ("Shapes are arranged in a triangle.", ""),
        ("The shapes are blue and pink.", "hue blue, hue pink"),
        ("An arrow points to the left.", "thing arrow"),
        ("A star is to the left of the heart.", "thing star, thing heart"),
        ("A star moves from the left to the right.", "thing star, motion star right"),
        ("In the middle is a plus sign.", "thing cross, place cross center"),
        ("The hexagon is grey.", "thing hexagon, colour hexagon gray, hue gray"),
    ],
)
def test_other_wordings(truth, caption, claimed):
    assert {" ".join(claim) for claim in truth.claims(caption)} == set(claimed.split(", ")) - {""}
