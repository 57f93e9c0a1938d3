import re
from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.preflight import check_allowed
from autocaption_dagster.pipeline.stages import tables_to_build
from autocaption_dagster.settings.layers import flatten, parse_assignments, read_layer, resolve

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.toml"))


def test_one_runs_values_lie_over_the_file_and_the_file_over_the_profile(home):
    settings = home.settings(
        parse_assignments(["search.alpha=0.3", "roles.judge=my/model", "batch_size = 7"])
    )
    assert (settings.search.alpha, settings.roles.judge, settings.batch_size) == (
        0.3,
        "my/model",
        7,
    )
    assert settings.search.iterations == 4
    assert settings.search.sampling == resolve().search.sampling


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        (
            "search.iteratons=3",
            "unknown setting search.iteratons (did you mean search.iterations?)",
        ),
        ("serch.alpha=1", "unknown setting serch.alpha (did you mean search.alpha?)"),
        ("test_share=1.5", "test_share = 1.5: should be less than or equal to 1"),
        ("thresholds=[0.8, 80]", "thresholds = 80: should be less than or equal to 1"),
        ("thresholds=[]", "thresholds = []"),
        ("search.iterations=true", "should be a valid integer"),
        ("search.alpha=nan", "search.alpha = nan"),
        ("reflection.dimensions=['audio']", "camera, short"),
        ("models.mine.frames=2", "setting models.mine.name is missing"),
        ("profile=tpu", "no profile 'tpu'; choose from cpu, gpu, paper"),
        ("roles.describer=rules", "roles.describer needs a model"),
        ("models.smolvlm2-500m.backend=vllm", "the vllm backend needs a url"),
        ("models.smolvlm2-500m.url=http://localhost", "backend takes no url"),
        ("models.smolvlm2-500m.gpus=[0, 0]", "gpus must be distinct"),
        ("seed", "--set takes key=value"),
    ],
)
def test_a_bad_setting_is_refused_by_name(assignment, message):
    with pytest.raises(UserError, match=re.escape(message)):
        resolve(parse_assignments([assignment]))


@pytest.mark.parametrize(
    "secret",
    ["url=https://me:sk-123@host/v1", "url=https://host?key=sk-123", "key_variable=sk-123"],
)
def test_a_key_in_the_settings_is_refused_without_being_printed(secret):
    with pytest.raises(UserError) as raised:
        resolve(parse_assignments([f"models.smolvlm2-500m.{secret}"]))
    assert "sk-123" not in str(raised.value)


@pytest.mark.parametrize("profile", ["cpu", "gpu", "paper"])
def test_no_profile_sends_a_video_off_the_machine(profile):
    assert all(model.has_weights for model in resolve({"profile": profile}).everyone())


def test_the_paper_profile_has_the_published_settings():
    settings = resolve({"profile": "paper"})
    [describer], [captioner] = settings.cast("describer"), settings.cast("captioner")
    published = {
        "search.iterations": 25, "search.exploration": 0.125, "search.alpha": 0.5,
        "search.beta": 0.5, "search.sampling.temperature": 1, "search.sampling.top_p": 0.8,
        "search.sampling.top_k": 20, "search.sampling.repetition_penalty": 1.05,
        "search.sampling.max_tokens": 256, "roles.scorer": "self", "reflection.revisions": 4,
        "reflection.self.stop_score": 90, "reflection.sampling.temperature": 0.1,
        "reflection.sampling.max_tokens": 1024, "training.epochs": 3, "training.batch_size": 16,
        "training.learning_rate": 5e-5, "training.warmup_share": 0.1, "training.lora_rank": 16,
        "training.lora_alpha": 32, "training.lora_dropout": 0.1,
    }  # fmt: skip
    assert published.items() <= flatten(settings.model_dump()).items()
    assert (describer.frames, captioner.frames, captioner.pixels) == (64, 32, 128 * 28 * 28)
    assert len(settings.cast("overall_describers")) == len(settings.cast("verifiers")) == 2


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.name)
def test_an_example_is_valid_and_fits_its_cards(example):
    settings = resolve(read_layer(example))
    check_allowed(settings, tables_to_build(settings, None))


@pytest.mark.parametrize("profile", ["cpu", "gpu", "paper"])
def test_the_commented_file_states_the_profile_exactly(profile):
    home, expected = Home.at(), resolve({"profile": profile})
    home.write_settings({"profile": profile})
    text = home.settings_file.read_text()
    assert home.settings() == expected and "None" not in text
    home.settings_file.write_text(re.sub(r'(?m)^# (\w+ = )(?!""$)', r"\1", text))
    assert home.settings() == expected


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_remembering_the_source_keeps_what_the_user_wrote(home, tmp_path, start):
    home.settings_file.write_bytes(start + b"# mine\r\n[search]\r\niterations = 2\r\n")
    folder = tmp_path / 'a "quoted" \\ folder'
    home.remember_source(str(folder))
    assert (home.settings().videos, home.settings().search.iterations) == (str(folder), 2)
    assert "# mine" in home.settings_file.read_text()


def test_the_profile_of_a_commented_file_can_be_changed(home):
    assert home.settings({"profile": "gpu"}).models == resolve({"profile": "gpu"}).models


def test_a_broken_file_is_named_with_its_line(home):
    home.settings_file.write_text("seed = 1\nseed 2\n")
    with pytest.raises(UserError, match=r"autocaption\.toml is not valid TOML.*line 2"):
        home.settings()
