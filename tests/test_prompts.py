import re
import tomllib
from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.layers import flatten
from support import column, on_server


def override(name, text):
    folder = Home.at().path / "prompts"
    folder.mkdir(parents=True)
    (folder / f"{name}.toml").write_text(text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("jduge", 'entails = "x"', "overrides nothing"),
        ("judge", 'entail = "x"', "unknown prompt entail"),
        ("judge", "entails = 3", "must have the form"),
        ("actions", "full.camera = ['x']", "must have the form"),
        ("actions", "full.camera = [{ask = 'x', openning = 'y'}]", "must have the form"),
        ("judge", 'entails = "{{ premise }}"', "'premise' is undefined"),
        ("judge", 'entails = "{{ text"', "is faulty"),
    ],
)
def test_a_faulty_prompt_override_is_named(server, name, text, cause):
    override(name, text)
    with pytest.raises(UserError, match=cause), Pipeline(None, on_server(server)) as pipeline:
        pipeline.roles.run(pipeline.roles.judge.entailed(["A."], ["B."]))


@pytest.mark.parametrize(
    ("profile", "name", "key", "why"),
    [
        ("cpu", "dimensions", "full.short", "override `brief`"),
        ("gpu", "dimensions", "brief.short", "override `full`"),
        ("cpu", "actions", "full.overall", "override `short`"),
        ("paper", "actions", "short.overall", "override `full`"),
        ("cpu", "actions", "attributes", "roles.planner"),
        ("cpu", "extractor", "extract", "roles.extractor"),
        ("cpu", "judge", "entails", "NLI"),
        ("cpu", "refiner", "reflect", "roles.reflector"),
        ("gpu", "refiner", "rules", "models rewrite"),
        ("gpu", "verifier", "together", "no verifier is paid"),
        ("paper", "scorer", "grounded", "`self`"),
    ],
)
def test_an_override_that_the_settings_never_read_is_refused(profile, name, key, why):
    override(name, f'{key} = "x"')
    with pytest.raises(UserError, match=f"{name}.toml: .* never read {key}, since .*{why}"):
        Pipeline(None, {"profile": profile})


def test_the_manuals_example_changes_what_the_default_profile_asks(run):
    manual = (Path(__file__).parents[1] / "docs" / "models.md").read_text()
    [(name, text)] = re.findall(r"(?s)```toml\n# prompts/(\w+).toml\n(.*?)```", manual)
    override(name, text)
    [prompt] = flatten(tomllib.loads(text)).values()
    assert prompt in column(run(), "SELECT prompt FROM reflection_trajectories")
