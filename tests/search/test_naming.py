import pytest

from autocaption_dagster.models.interface import Answer, Reply
from autocaption_dagster.rules.names import only_name, renamed
from support import column


@pytest.mark.parametrize(
    ("points", "name"),
    [
        (["A person waits.", "There is a woman.", "A lady sits.", "The woman smiles."], "woman"),
        (["A person waits."], None),
        (["There is a man.", "A dog looks at a woman."], None),
        (["There is a man.", "There is a boy."], None),
        (["There is a man.", "Another person waits."], None),
        (["There is a man.", "Two people wait."], None),
    ],
)
def test_a_person_has_a_name_only_if_nobody_else_is_there(points, name):
    assert only_name(points) == name


@pytest.mark.parametrize(
    "point",
    [
        "The person is a man.",
        "A person claps their hands.",
        "The video has a first-person view.",
        "A person waves to a person.",
    ],
)
def test_a_point_that_the_name_would_spoil_is_left_alone(point):
    assert renamed(point, "man") == point


def test_a_point_takes_the_name_only_if_it_is_verified_with_it(run, scripted):
    async def generate(video, requests):
        said = "There is a man. A person holds a cup. A person wears a scarf."
        return [Reply(said, False, 1, 1) for _ in requests]

    async def answer(video, questions):
        return [Answer(True, -5.0 if "man wear" in question else 5.0) for question in questions]

    scripted.generate, scripted.answer = generate, answer
    pipeline = run("benchmark", thresholds=[1.0], search={"checklist": []}, measure=False)
    assert column(pipeline, "SELECT DISTINCT text FROM benchmark ORDER BY 1") == [
        "A man holds a cup.",
        "A person wears a scarf.",
    ]
