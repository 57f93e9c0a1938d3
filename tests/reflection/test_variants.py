import json

from autocaption_dagster.models.interface import Reply
from support import json_lines


def test_the_principles_follow_the_prompt(cli, video, home, scripted):
    cli("caption", video.path, "--variant", "principles", "--dimension", "camera")
    [(_, _, request)] = scripted.calls
    assert request.prompt.startswith("Describe the camera work")
    assert "It names the kind of shot" in request.prompt


def test_reflection_gives_the_caption_that_the_model_graded_best(cli, video, home, scripted):
    grades = {"One.": 40, "Two.": 80, "Three.": 20, "Four.": 60}
    captions = iter(grades)

    def reply(request):
        if not request.schema:
            return next(captions)
        [score] = [score for text, score in grades.items() if f'"{text}"' in request.prompt]
        return json.dumps({"suggestion": "Say more.", "score": score})

    async def generate(video, requests):
        return [Reply(reply(request), False, 1, 1) for request in requests]

    scripted.generate = generate
    done = cli("caption", video.path, "--variant", "reflection")
    assert [line["caption"] for line in json_lines(done.out)] == ["Two."]


def test_reflection_without_a_usable_grade_is_a_failure(cli, video, home, scripted):
    done = cli("caption", video.path, "--variant", "reflection")
    assert done.code == 1 and json_lines(done.out)[0]["error"] == "no usable reply from the scorer"
