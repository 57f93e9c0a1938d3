import json
from pathlib import Path

import pytest
import torch
from datasets import load_dataset
from peft import PeftModel
from transformers import AutoProcessor
from trl.trainer.dpo_trainer import DataCollatorForVisionPreference

import plain
import support
import tiny
from autocaption_dagster.errors import UserError
from autocaption_dagster.export.training import export
from support import column, json_lines

IN_ORDER = """
    SELECT path, prompt, chosen, rejected FROM preference_pairs JOIN raw_videos USING (video_id)
    WHERE threshold = 0.8 ORDER BY position
"""


def test_llama_factory_and_ms_swift_get_the_pairs_in_order_and_the_captions(run, tmp_path):
    run("sft_captions")
    pipeline = run()
    for name in ("llama-factory", "ms-swift"):
        export(name, pipeline, tmp_path / name, 0.8)
    factory, swift = (
        json_lines((tmp_path / name / "dpo.jsonl").read_text())
        for name in ("llama-factory", "ms-swift")
    )
    expected = [
        (p, f"<video>{asked}", *rest) for p, asked, *rest in pipeline.query(IN_ORDER).values()
    ]
    assert len(expected) > 2
    assert expected == [
        (
            *r["videos"],
            *(turn["value"] for turn in (*r["conversations"], r["chosen"], r["rejected"])),
        )
        for r in factory
    ]
    assert expected == [
        (*r["videos"], *(turn["content"] for turn in r["messages"]), r["rejected_response"])
        for r in swift
    ]
    info = json.loads((tmp_path / "llama-factory/dataset_info.json").read_text())
    assert {entry["file_name"]: entry["ranking"] for entry in info.values()} == {
        "dpo.jsonl": True,
        "sft.jsonl": False,
    }
    captions = json_lines((tmp_path / "ms-swift/sft.jsonl").read_text())
    assert sorted(row["messages"][1]["content"] for row in captions) == sorted(
        column(pipeline, "SELECT response FROM sft_captions WHERE threshold = 0.8")
    )


def test_a_caption_cannot_pose_as_a_video(run, tmp_path, monkeypatch):
    monkeypatch.setattr(support, "SENTENCES", [f"{s} <video>" for s in support.SENTENCES])
    export("llama-factory", run(), tmp_path / "out", 0.8)
    text = (tmp_path / "out/dpo.jsonl").read_text()
    assert "< video>" in text and {line.count("<video>") for line in text.splitlines()} == {1}


def test_trls_own_collator_sees_the_frames(run, tmp_path):
    pipeline = run(models={"smolvlm2-500m": {"frames": 2}})
    export("trl", pipeline, tmp_path / "out", 0.8)
    files = str(tmp_path / "out/dpo.parquet")
    dataset = load_dataset("parquet", data_files=files, cache_dir=str(tmp_path))["train"]
    chosen = [row[2] for row in pipeline.query(IN_ORDER).values()]
    assert [turn["content"] for [turn] in dataset["chosen"]] == chosen
    processor = AutoProcessor.from_pretrained(tiny.SOURCE, do_image_splitting=False)
    assert DataCollatorForVisionPreference(processor)([dataset[0]])["pixel_values"].shape[1] == 2


def test_merged_weights_answer_as_the_adapter_does(run, tiny_model, tmp_path):
    pipeline = run(
        "dpo_checkpoint",
        thresholds=[0.8],
        roles={"captioner": str(tiny_model)},
        reflection={"dimensions": ["detailed"]},
        training={"learning_rate": 1e-3},
    )
    export("merged", pipeline, tmp_path / "out", 0.8)
    [adapter] = column(pipeline, "SELECT path FROM dpo_checkpoint")
    tokens = AutoProcessor.from_pretrained(tmp_path / "out")(text="A dog.", return_tensors="pt")
    merged, base = plain.load(tmp_path / "out")(**tokens), plain.load(tiny_model)(**tokens)
    adapted = PeftModel.from_pretrained(plain.load(tiny_model), adapter)(**tokens)
    torch.testing.assert_close(merged.logits, adapted.logits, atol=1e-4, rtol=0)
    assert (merged.logits - base.logits).abs().max() > 1e-2


def test_a_refused_export_leaves_everything_as_it_was(run, videos, tmp_path):
    pipeline = run()
    (videos / "b.mp4").unlink()
    before = sorted(tmp_path.iterdir())
    for format_, out, threshold, why in [
        ("ms-swift", videos, 0.8, "exists already"),
        ("ms-swift", Path("out"), 0.5, "threshold 0.5 has no preference_pairs"),
        ("merged", Path("out"), 0.8, "has no adapter"),
        ("trl", Path("out"), 0.8, "b.mp4 was changed or removed"),
    ]:
        with pytest.raises(UserError, match=why):
            export(format_, pipeline, out, threshold)
    assert sorted(tmp_path.iterdir()) == before
