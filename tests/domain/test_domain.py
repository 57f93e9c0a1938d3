import shutil
from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.references import read_references
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.reflection.dimensions import categories_of, first_prompt, principles_of
from autocaption_dagster.settings.layers import read_layer, resolve
from scripted_server import prompt_of
from support import column, on_server

EXAMPLE = Path(__file__).parents[2] / "examples" / "warehouse.toml"
WAREHOUSE = read_layer(EXAMPLE)
HELMET = "A worker is wearing a yellow helmet."
GERMAN = {"dimensions": {"kurz": {"prompt": "Beschreibe das Video mit wenigen Worten."}}}


@pytest.fixture
def warehouse(home, scripted):
    """The scripted describer sees a helmet only when it is asked about safety equipment."""
    shutil.copy(EXAMPLE, home.settings_file)
    usual = scripted._text

    def reply(asked):
        if "what the people do" in asked.prompt:
            return "A worker stands by a wall."
        return HELMET if "hard hats" in asked.prompt else usual(asked)

    scripted._text = reply
    return {"search": {"iterations": 2}, "test_share": 0.3, "thresholds": [0.8]}


def test_the_example_goes_from_videos_to_pairs_scores_and_exports(warehouse, run, cli, tmp_path):
    pipeline = run("leaderboard", **warehouse)
    run("preference_pairs", **warehouse)
    found = column(pipeline, "SELECT text FROM benchmark WHERE category = 'safety_equipment'")
    assert found.count(HELMET) == 4 and all("helmet" in text for text in found)
    pairs = list(pipeline.query("FROM preference_pairs WHERE dimension = 'safety'").rows())
    asked = WAREHOUSE["dimensions"]["safety"]["prompt"]
    assert pairs and all(pair["prompt"] == asked for pair in pairs)
    assert any("helmet" in pair["chosen"] for pair in pairs)
    assert column(pipeline, "SELECT recall FROM leaderboard WHERE category = 'safety_equipment'")

    chosen = "--set", "search.iterations=2", "--set", "test_share=0.3", "--set", "thresholds=[0.8]"
    assert cli("export", "ms-swift", tmp_path / "swift", *chosen).code == 0
    assert asked in (tmp_path / "swift" / "dpo.jsonl").read_text()
    assert cli("export", "benchmark", tmp_path / "frozen", *chosen).code == 0
    _, videos = read_references(tmp_path / "frozen", 0.8)
    assert "safety_equipment" in {point.category for point in videos[0].points}


def test_a_new_dimension_redoes_no_search_and_an_unused_one_nothing(built, run, scripted):
    built()
    dimension = {"dimensions": {"toys": {"prompt": "Name the toys."}}}
    run(**dimension, reflection={"dimensions": resolve().reflection.dimensions})
    assert not scripted.calls
    pipeline = run(**dimension)
    asked = [request.prompt for method, _, request in scripted.calls if method == "generate"]
    assert asked and all("Name the toys." in prompt for prompt in asked)
    assert "toys" in column(pipeline, "SELECT dimension FROM reflection_trajectories")


def test_a_model_as_categoriser_is_told_of_the_category_and_may_answer_with_it(server):
    server.fault = lambda _: '{"1": "safety_equipment"}'
    with Pipeline(None, on_server(server) | WAREHOUSE) as pipeline:
        [label] = pipeline.roles.run(pipeline.roles.categoriser.label([HELMET]))
    assert label.category == "safety_equipment"
    assert "safety_equipment: safety equipment: hard hats" in prompt_of(server.received[0])


def test_a_dimension_needs_only_its_prompt(roles):
    settings = resolve({"dimensions": {"short": {"prompt": "Give it a title."}}})
    assert first_prompt("short", roles.prompts, settings).text == "Give it a title."
    assert "Give it a title." in principles_of("short", roles.prompts, settings)
    assert categories_of("short", settings) == settings.category_names
    with pytest.raises(UserError, match="no dimension 'safety'; choose from camera"):
        first_prompt("safety", roles.prompts, settings)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"categories": {"action": {"description": "deeds"}}}, "categories.action is built in"),
        ({"categories": {"Road Signs": {"description": "signs"}}}, "Road Signs"),
        ({"categories": {"signs": {"description": " "}}}, "categories.signs.description"),
        ({"dimensions": {"signs": {}}}, "dimensions.signs.prompt is missing"),
        ({"dimensions": {"a": {"prompt": "Say.", "categories": ["b"]}}}, "'b' is not defined"),
        ({"reflection": {"dimensions": ["safety"]}}, "'safety' is not defined"),
    ],
)
def test_a_faulty_definition_is_refused_by_name(layer, message):
    with pytest.raises(UserError, match=message):
        resolve(layer)


def test_another_language_is_refused_where_rules_would_read_it():
    with pytest.raises(UserError, match=r"dimensions.kurz.prompt .* roles.extractor"):
        Pipeline(None, GERMAN)
    with pytest.raises(UserError, match=r"categories.helme.description .* roles.categoriser"):
        Pipeline(None, {"categories": {"helme": {"description": "Schutzhelme und Warnwesten"}}})


def test_another_language_gives_pairs_where_models_play_the_roles(server, videos):
    def in_german(request):
        if prompt_of(request).startswith(("Beschreibe", "Describe it")):
            return f"Ein brauner Hund läuft über eine Wiese, schon {len(server.received)} Mal."

    server.fault = in_german
    alone = {"search": {"iterations": 0}, "reflection": {"dimensions": ["kurz"]}}
    with Pipeline(None, on_server(server) | GERMAN | alone) as pipeline:
        pipeline.run(videos, "preference_pairs")
    chosen = column(pipeline, "SELECT chosen FROM preference_pairs")
    assert chosen and all(caption.startswith("Ein brauner Hund") for caption in chosen)


def test_a_list_files_caption_seeds_its_video_and_is_verified(home, videos, scripted, tmp_path):
    def run(caption):
        scripted.calls.clear()
        listed = tmp_path / "list.csv"
        listed.write_text(f"path,Caption\nvideos/a.mp4,{caption}\nvideos/b.mp4,\n")
        with Pipeline(home, {"thresholds": [0.8]}) as pipeline:
            pipeline.run(listed, "benchmark")
        return column(pipeline, "SELECT text FROM benchmark WHERE origin = 'seed'")

    assert run("A horse jumps over a gate. A cat is flying.") == ["A horse jumps over a gate."]
    assert "A pony drinks." in run("A pony drinks.")
    assert len(scripted.videos_seen()) == 1
    assert "generate" not in {method for method, *_ in scripted.calls}
