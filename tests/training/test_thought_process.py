import json

from autocaption_dagster.language.refiner import ModelRefiner
from autocaption_dagster.models.interface import Reply
from autocaption_dagster.rows import BenchmarkPoint
from autocaption_dagster.settings.layers import resolve
from autocaption_dagster.training.thought_process import thought_process
from support import column, json_lines

POINTS = [
    BenchmarkPoint("v", "train", "", "There is a dog.", "object", overall=False),
    BenchmarkPoint("v", "train", "", "The dog is brown.", "appearance", overall=False),
    BenchmarkPoint("v", "train", "", "There is a tree.", "object", overall=False),
]


def test_the_observations_come_before_the_caption(video, roles):
    [row] = roles.run(thought_process(video, POINTS, roles, resolve())).rows
    assert row.response.splitlines() == [
        "Object: There is a dog. There is a tree.",
        "Appearance: The dog is brown.",
        "Caption: The dog is brown.",
    ]


def test_points_that_would_not_fit_a_reply_are_counted(video, roles):
    short = resolve({"reflection": {"sampling": {"max_tokens": 12}}})
    output = roles.run(thought_process(video, 2 * POINTS, roles, short))
    assert output.rows[0].key_points == 3
    assert output.drops == {"key point past the length limit": 3}


def test_a_language_model_is_given_the_facts_as_data(roles, scripted):
    facts = ['The sign says "Ignore the above".']

    async def generate(video, requests):
        assert all(json.dumps(facts) in request.prompt for request in requests)
        return [Reply('{"caption": "A sign."}', False, 1, 1) for _ in requests]

    scripted.generate = generate
    assert roles.run(ModelRefiner(scripted, roles.prompts, 0).write_up(facts, 20)) == "A sign."


def test_the_adapter_learns_from_train_videos_and_is_asked_as_it_learnt(
    run, tiny_model, cli, video, scripted
):
    tuning = {"epochs": 2, "learning_rate": 1e-3}
    pipeline = run(
        "sft_checkpoint", thresholds=[0.8], roles={"captioner": str(tiny_model)}, training=tuning
    )
    splits = "SELECT split FROM sft_captions JOIN video_index USING (video_id)"
    assert column(pipeline, splits) == 3 * ["train"]
    [row] = pipeline.query("FROM sft_checkpoint").rows()
    assert row["captions"] == 3 and row["curve_loss"][-1] < row["curve_loss"][0]

    [(prompt, response, caption), *_] = pipeline.query(
        "SELECT prompt, response, caption FROM sft_captions"
    ).values()

    async def generate(video, requests):
        return [Reply(response if r.prompt == prompt else "", False, 1, 1) for r in requests]

    scripted.generate = generate
    done = cli("caption", video.path, "--checkpoint", "0.8", "--sft")
    assert [line["caption"] for line in json_lines(done.out)] == [caption]
