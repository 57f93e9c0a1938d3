import json
from io import BytesIO
from pathlib import Path

import av
import pyarrow.parquet as pq
import pytest
import webdataset
from datasets import Video as VideoFeature
from datasets import load_dataset

from autocaption_dagster.export import dataset
from support import column, json_lines

TWO = {"dataset": {"dimensions": ["short", "detailed"]}}
CAPTIONS = "SELECT video_id, dimension, caption FROM dataset_captions"


def seconds(data):
    with av.open(BytesIO(data)) as container:
        return container.duration / av.time_base


def samples(folder):
    shards = sorted(map(str, folder.iterdir()))
    return {s["__key__"]: s for s in webdataset.WebDataset(shards, shardshuffle=False)}


def test_datasets_and_webdataset_read_the_exports(cli, run, videos, tmp_path, monkeypatch):
    assert "there are no captions" in cli("export", "captions", "none").err
    pipeline = run("dataset_captions", **TWO)
    expected = {(video, kind): text for video, kind, text in pipeline.query(CAPTIONS).values()}
    monkeypatch.setattr(dataset, "SHARD_BYTES", 1.9 * (videos / "a.mp4").stat().st_size + 4096)
    for arguments in (["captions", "table"], ["captions", "one.parquet"], ["webdataset", "shards"]):
        assert cli("export", *arguments).code == 0
        assert "exists already" in cli("export", *arguments).err
    assert not (tmp_path / "none").exists()

    options = {"cache_dir": str(tmp_path / "datasets")}
    table = load_dataset("parquet", data_dir="table", split="train", **options)
    assert {(row["video_id"], row["dimension"]): row["caption"] for row in table} == expected
    assert pq.read_table("one.parquet").to_pylist() == table.to_list()

    shards = sorted(file.name for file in (tmp_path / "shards").iterdir())
    assert shards == ["test-000000.tar", "train-000000.tar", "train-000001.tar"]
    read = samples(tmp_path / "shards")
    assert len(read) == 4
    for video, sample in read.items():
        about = json.loads(sample["json"])
        assert sample["txt"].decode() == about["caption"] == expected[video, "short"]
        assert [each["caption"] for each in about["captions"]] == [
            expected[video, kind] for kind in ("short", "detailed")
        ]
        assert sample["mp4"] == (videos / about["path"]).read_bytes()
        assert None not in about.values() and about["split"] in sample["__url__"]
    splits = load_dataset("webdataset", data_dir="shards", **options)
    splits = splits.cast_column("mp4", VideoFeature(decode=False))
    assert {name: len(split) for name, split in splits.items()} == {"train": 3, "test": 1}
    assert {row["__key__"]: (row["txt"], row["mp4"]["bytes"]) for row in splits["train"]} == {
        video: (sample["txt"].decode(), sample["mp4"])
        for video, sample in read.items()
        if video not in splits["test"]["__key__"]
    }

    assert cli("export", "webdataset", "long", "--dimension", "detailed").code == 0
    assert all(
        s["txt"].decode() == expected[v, "detailed"] for v, s in samples(tmp_path / "long").items()
    )
    assert "it has short, detailed" in cli("export", "webdataset", "x", "--dimension", "camera").err


def test_a_failed_caption_and_a_video_that_left_are_not_exported(cli, run, video, videos, scripted):
    said = scripted._text
    scripted.before_call = lambda seen: setattr(
        scripted, "_text", (lambda _: "") if seen.id == video.id else said
    )
    pipeline = run("dataset_captions")
    assert column(pipeline, "SELECT video_id FROM dataset_captions WHERE caption IS NULL") == [
        video.id
    ]
    (videos / "b.mp4").unlink()
    pipeline.index()
    done = cli("export", "captions", "out.parquet")
    assert "1 captions failed" in done.err and "is not up to date" in done.err
    assert sorted(pq.read_table("out.parquet")["path"].to_pylist()) == [
        str(videos / name) for name in ("c.mp4", "d.mp4")
    ]


def test_every_export_gives_the_clip_and_not_its_file(cli, run, home, tmp_path):
    home.settings_file.write_text(
        home.settings_file.read_text().replace("# seconds = 180.0", "seconds = 1.2")
    )
    run("dataset_captions")
    pipeline = run(thresholds=[0.8])
    spans = dict(pipeline.query("SELECT video_id, end_s - start_s FROM raw_videos").values())
    assert len(spans) == 8
    for format_ in ("webdataset", "captions", "ms-swift", "benchmark"):
        assert cli("export", format_, format_, "--set", "thresholds=[0.8]").code == 0

    table = pq.read_table("captions/captions.parquet").to_pylist()
    assert {row["video_id"]: row["end_s"] - row["start_s"] for row in table} == spans
    lengths = {video: seconds(s["mp4"]) for video, s in samples(tmp_path / "webdataset").items()}
    assert lengths == pytest.approx(spans, abs=0.11)
    trained = [Path(row["videos"][0]) for row in json_lines(Path("ms-swift/dpo.jsonl").read_text())]
    listed = json_lines(Path("benchmark/videos.jsonl").read_text())
    scored = [Path("benchmark", row["video_path"]) for row in listed]
    assert trained and len(scored) == 2
    for file in trained + scored:
        assert seconds(file.read_bytes()) == pytest.approx(spans[file.stem], abs=0.11)


@pytest.mark.parametrize("out", ["link", "."])
def test_an_empty_folder_takes_an_export_under_any_name(cli, run, tmp_path, monkeypatch, out):
    home = run("dataset_captions").home.path
    (empty := tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to(empty)
    monkeypatch.chdir(empty if out == "." else tmp_path)
    result = cli("export", "captions", out, "--home", home)
    assert result.code == 0, result.err
    assert (empty / "captions.parquet").exists()
