import pytest
import torch
from transformers import BlipForQuestionAnswering, BlipProcessor

import tiny
from autocaption_dagster.errors import UserError
from autocaption_dagster.models.local import vqa
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.layers import resolve
from autocaption_dagster.video.video import Video

STATEMENTS = ["There is a dog on a long red bench.", "There is a dog.", "There is snow."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_blip(tmp_path_factory.mktemp("blip"))


def settings_for(folder, **roles):
    model = {"name": str(folder), "backend": "vqa", "frames": 2}
    return {"models": {"asked": model}, "roles": {"verifiers": ["asked"]} | roles}


@torch.inference_mode()
def plain_margin(folder, video, question):
    model = BlipForQuestionAnswering.from_pretrained(folder)
    processor = BlipProcessor.from_pretrained(folder)
    inputs = processor(video.frames(2).images, question, return_tensors="pt")
    frames = model.vision_model(inputs.pixel_values)[0].flatten(0, 1)[None]
    model.vision_model.forward = lambda **_: [frames]
    first = model.generate(
        **inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
    )
    yes, no = first.logits[0][0, processor.tokenizer.convert_tokens_to_ids(["yes", "no"])]
    return float(yes - no)


def test_shared_frames_give_the_margins_of_a_call_for_each_bare_question(
    folder, videos, tmp_path, monkeypatch
):
    monkeypatch.setattr(vqa, "_QUESTIONS_AT_ONCE", 2)
    a, b = (Video.from_file(videos / f"{name}.mp4") for name in "ab")
    margins = set()
    with Pipeline(tmp_path / "home", settings_for(folder)) as pipeline:
        for video, asked in [(a, STATEMENTS[:2]), (b, STATEMENTS), (a, STATEMENTS[2:])]:
            for point in pipeline.roles.run(verify(asked, video, pipeline.roles)):
                expected = min(plain_margin(folder, video, q) for q in point.questions)
                assert point.verdicts[0].margin == pytest.approx(expected, abs=1e-4)
                margins.add(round(expected, 3))
    assert len(margins) == 6


def test_it_can_only_verify(folder):
    with pytest.raises(UserError, match="describer cannot use the vqa backend"):
        resolve(settings_for(folder, describer="asked"))


def test_another_kind_of_model_is_refused(video, tmp_path):
    settings = settings_for(tiny.write("llama", tmp_path / "llama"))
    refused = pytest.raises(UserError, match="takes a BLIP VQA model")
    with Pipeline(tmp_path / "home", settings) as pipeline, refused:
        pipeline.roles.run(verify(STATEMENTS, video, pipeline.roles))


def test_it_computes_in_the_dtype_that_is_set(folder, video, tmp_path):
    def margin(dtype):
        settings = settings_for(folder)
        settings["models"]["asked"]["dtype"] = dtype
        with Pipeline(tmp_path / dtype, settings) as pipeline:
            [point] = pipeline.roles.run(verify(STATEMENTS[:1], video, pipeline.roles))
        return point.verdicts[0].margin

    exact, rounded = margin("float32"), margin("bfloat16")
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.3)
