"""Each video's replies have a word of their own, which is then looked for in every byte."""

import io
import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from itertools import count
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from autocaption_dagster.cli.runs import open_instance
from autocaption_dagster.models.attribution import Said, traces
from autocaption_dagster.models.loader import Loader
from autocaption_dagster.pipeline.forget import forget
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.selection import select
from autocaption_dagster.pipeline.watch import arrivals
from autocaption_dagster.settings.layers import merge
from autocaption_dagster.storage.local import LocalFolder
from autocaption_dagster.store.tables import TABLES
from autocaption_dagster.video.video import Video
from scripted_server import SENTENCES, frames_of, prompt_of
from support import Scripted, column, contents, on_server

SMALL = {
    "thresholds": [0.8],
    "search": {"iterations": 1},
    "reflection": {"revisions": 1, "dimensions": ["detailed"]},
    "build": {"dataset": True},
    "measure": True,
    "watch": {"settle_s": 0},
}
MARK = re.compile(r"zz[a-j]+")


@pytest.fixture
def marked(server, home, videos, trained, monkeypatch):
    """Writes the home's settings, for a server that marks what it says of each video."""

    def describe(request):
        if "response_format" in request or prompt_of(request).endswith("Answer yes or no."):
            return None
        digits = str(zlib.crc32(frames_of(request)[0].encode()))
        mark = "zz" + "".join("abcdefghij"[int(digit)] for digit in digits)
        if request.get("continue_final_message"):
            return f" a {mark} ball."
        return " ".join([f"A {mark} dog runs.", *Random(request["seed"]).sample(SENTENCES, 3)])

    server.fault = describe
    monkeypatch.setattr(Loader, "_in_process", lambda *_: Scripted())

    def marked(*more):
        home.settings_file.unlink()
        home.write_settings(merge(on_server(server), SMALL, {"videos": str(videos)}, *more))

    return marked


def build(home, until=None):
    with Pipeline(home) as pipeline:
        pipeline.run(until=until)
    return pipeline


def traces_of(pipeline, file):
    """The video's id, and its mark, name, strip, thumbnails and hashes."""
    video = Video.from_file(file).id
    [caption] = column(pipeline, f"SELECT caption FROM dataset_captions WHERE video_id = '{video}'")
    signature = pipeline.store.signatures.load(video)
    pictures = pipeline.home.strip(video).read_bytes(), signature["thumbnails"], signature["hashes"]
    return video, [MARK.search(caption)[0].encode(), f"/{file.name}".encode(), *pictures]


def holding(needles, pipeline):
    """The files of the home and the store that hold one, as they lie or decompressed."""
    home, store = pipeline.home.path, pipeline.store.folder
    files = {str(f.relative_to(home)): f.read_bytes() for f in home.rglob("*") if f.is_file()}
    files |= {f"store/{item.key}": store.read(item.key) for item in store.items("")}

    def unpacked(data):
        with suppress(pa.ArrowException, OSError):
            rows = pq.read_table(pa.BufferReader(data)).to_pylist()
            cells = (cell for row in rows for cell in row.values())
            return data + b"".join(c if isinstance(c, bytes) else str(c).encode() for c in cells)
        return data

    whole = {name: unpacked(data) for name, data in files.items()}
    return {name for name, data in whole.items() if any(needle in data for needle in needles)}


def replies(home, sql="SELECT key, video FROM replies"):
    with closing(sqlite3.connect(home.path / "cache/replies.sqlite")) as cache, cache:
        return dict(cache.execute(sql))


def test_no_byte_of_a_video_is_left_and_the_others_lose_no_work(cli, marked, home, videos):
    marked()
    with Pipeline(home, {"seed": 1}) as pipeline:
        pipeline.run(until="mcts_trees", limit=1)  # An old version.
    assert cli("run").code == 0
    (a, of_a), (d, of_d) = (traces_of(pipeline, videos / name) for name in ("a.mp4", "d.mp4"))
    point = column(
        pipeline, f"SELECT key_point_id FROM benchmark WHERE text LIKE '%{of_a[0].decode()}%'"
    )
    (home.path.parent / "review.csv").write_text(f"key_point_id,verdict\n{point[0]},accept")
    assert cli("review", "review.csv").code == cli("report").code == 0
    assert cli("caption", videos / "a.mp4", "--prompt", "In no table.").code == 0
    (features := home.path / "cache/features").mkdir()
    for name, owner in {"its": {"video_id": a}, "old": None, "other": {"video_id": "b"}}.items():
        save_file({"video": np.ones(1)}, features / f"{name}.safetensors", owner)
    [adapter] = column(pipeline, "SELECT path FROM dpo_checkpoint")
    places = {"/".join(name.split("/")[:2]) for name in holding(of_a + of_d, pipeline)}
    assert places >= {
        *("cache/replies.sqlite", "cache/strips", "dagster/history", "report/data"),
        *("report/frames", "store/copies", "store/reviews", "store/signatures", "store/tables"),
    }
    others = {key for key, video in replies(home).items() if video and video not in (a, d)}

    refused = cli("forget", "a.mp4")
    assert refused.code == 1 and f"adapter {adapter}" in refused.out
    assert len(replies(home)) > len(others) and pipeline.home.strip(a).exists()
    with open_instance(home) as instance:  # As the UI has it open, so its WAL stays.
        runs = instance.get_runs_count()
        done = cli("forget", "a.mp4", d, "--yes")
        assert done.code == 0 and f"adapter {adapter}" in done.out, done.err
        assert not holding(of_a + of_d, pipeline)
        assert instance.get_runs_count() == runs
        assert all(instance.all_logs(run.run_id) for run in instance.get_runs())
    assert [file.stem for file in features.iterdir()] == ["other"]
    assert others <= replies(home).keys()

    paid = f"SELECT DISTINCT stage FROM model_calls WHERE run_id = '{build(home).run_id}' AND calls"
    # The audit replaces the decoys that it borrowed from these videos.
    assert set(column(pipeline, paid)) - {"benchmark_audit"} == {"dpo_checkpoint"}
    assert not holding(of_a + of_d, pipeline)
    assert len(set(column(pipeline, "SELECT video_id FROM dataset_captions")) - {a, d}) == 2
    assert column(pipeline, "SELECT path FROM dpo_checkpoint") != [adapter]
    again = cli("forget", videos / "a.mp4", "--yes")
    assert again.code == 0 and f"adapter {adapter}" in again.out


def test_replies_of_an_earlier_release_are_told_apart_by_their_words(
    cli, marked, server, home, videos
):
    marked({"build": {"dpo": False, "ranking": False}})
    pipeline = build(home)
    video, needles = traces_of(pipeline, videos / "a.mp4")
    describe, server.fault = server.fault, lambda _: "An unheard-of sight, which is in no table."
    assert cli("caption", videos / "a.mp4", "--prompt", "What else?").code == 0
    server.fault = describe
    others = {key for key, owner in replies(home).items() if owner != video}
    measured = "SELECT key, 0 FROM replies WHERE instr(reply, 'one_shot')"
    assert len(replies(home, measured)) == 4
    replies(home, "ALTER TABLE replies DROP COLUMN video")

    assert cli("forget", video, "--yes").code == 0
    assert not holding([*needles, b"unheard-of"], pipeline) and len(replies(home, measured)) == 3
    assert others <= replies(home, "SELECT key, 0 FROM replies").keys()
    shutil.rmtree(home.path / "store/tables")
    server.received.clear()
    assert len(column(build(home), "SELECT video_id FROM dataset_captions")) == 3
    assert not server.received


def test_it_stays_out_under_any_name_and_the_sensor_rests(cli, marked, server, home, videos):
    marked()
    pipeline = build(home, "dataset_captions")
    video, needles = traces_of(pipeline, videos / "a.mp4")
    assert cli("forget", videos / "a.mp4", "--yes").code == 0
    assert "index" not in [request.name for request in arrivals(Pipeline(home)).requests]
    shutil.copy(videos / "a.mp4", videos / "again.mp4")
    (videos / "a.mp4").touch()
    server.received.clear()
    build(home, "dataset_captions")
    assert not server.received and not holding([*needles, b"again.mp4"], pipeline)
    assert video not in column(pipeline, "SELECT video_id FROM raw_videos")
    assert "index" not in [request.name for request in arrivals(Pipeline(home)).requests]


def test_a_video_that_was_deleted_and_pruned_is_found_by_its_name(
    cli, marked, home, videos, monkeypatch
):
    marked()
    _, needles = traces_of(pipeline := build(home, "dataset_captions"), videos / "a.mp4")
    (videos / "a.mp4").unlink()
    build(home, "dataset_captions")
    assert cli("prune").code == 0 and holding(needles, pipeline)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("forget", "a.mp4").code == 0 and not holding(needles, pipeline)


def test_a_clip_goes_alone_at_any_limit_and_a_file_takes_all_its_clips(cli, run, videos, scripted):
    def spans(pipeline):
        sql = "SELECT video_id, start_s, end_s FROM raw_videos WHERE path LIKE '%/a.mp4' ORDER BY 2"
        return list(pipeline.query(sql).values())

    pipeline = run("dataset_captions", limits={"seconds": 1.2})
    (first, _, end_s), second = spans(pipeline)
    assert cli("forget", first, "--yes").code == 0
    assert spans(run("dataset_captions", limits={"seconds": 1.2})) == [second]
    assert not scripted.calls and not pipeline.home.strip(first).exists()
    assert all(start_s >= end_s for _, start_s, _ in spans(run("raw_videos")))

    assert cli("forget", "a.mp4", "--yes").code == 0
    assert not spans(run("raw_videos", limits={"seconds": 1.2}))
    assert not holding([b"/a.mp4"], pipeline) and not pipeline.home.strip(second[0]).exists()


def test_on_s3(cli, marked, server, home, videos, s3):
    marked(s3.settings, {"store": s3.address})
    _, needles = traces_of(pipeline := build(home, "dataset_captions"), videos / "a.mp4")
    assert {"cache/s3/", "store/tab"} <= {name[:9] for name in holding(needles, pipeline)}
    assert cli("forget", "a.mp4", "--yes").code == 0 and not holding(needles, pipeline)
    server.received.clear()
    assert column(build(home, "dataset_captions"), "SELECT count(*) FROM dataset_captions") == [3]
    assert not server.received


def test_an_interrupted_forget_ends_as_a_whole_one_does(marked, home, videos, monkeypatch):
    marked({"build": {"ranking": False}})
    _, needles = traces_of(build(home), videos / "a.mp4")
    whole, write = (
        Pipeline(shutil.copytree(home.path, home.path.with_name("whole"))),
        LocalFolder.write,
    )
    forget(whole, expected := select(whole.store, ["a.mp4"]), lambda: None)

    def stopping(folder, key, data):
        """Each try gets three changes further."""
        if "forgotten/" not in key and next(changes) == 3:
            raise KeyboardInterrupt
        write(folder, key, data)

    monkeypatch.setattr(LocalFolder, "write", stopping)
    for tries in count(1):
        changes, pipeline = count(), Pipeline(home)
        assert select(pipeline.store, ["a.mp4"]).adapters == expected.adapters and tries < 99
        with suppress(KeyboardInterrupt):
            forget(pipeline, select(pipeline.store, ["a.mp4"]), lambda: None)
            break
    tables = [name for name, table in TABLES.items() if not table.adapters]
    assert tries > 5 and not holding(needles, pipeline)
    assert contents(pipeline, tables) == contents(whole, tables)


def test_a_mistake_changes_nothing(cli, run, home, videos):
    (videos / "more").mkdir()
    (videos / "b.mp4").rename(videos / "more/a.mp4")
    pipeline = run("raw_videos")
    for name, message in {
        "z.mp4": "has no video z.mp4",
        "~z.mp4": "has no video ~z.mp4",
        "a.mp4": "several videos are named a.mp4",
        videos: "is a folder",
        home.settings_file: "has no video",
    }.items():
        done = cli("forget", "c.mp4", name, "--yes")
        assert done.code == 1 and message in done.err
    with pipeline.store.folder.lock("runs/some.lock", "a run"):
        assert "a run is using the store" in cli("forget", "c.mp4", "--yes").err
    assert column(pipeline, "SELECT count(*) FROM forgotten") == [0]


TEXTS = st.lists(
    st.lists(st.sampled_from("a dog cat runs red tree".split()), min_size=1, max_size=12).map(
        " ".join
    ),
    min_size=1,
    max_size=3,
).map(". ".join)


@given(st.lists(TEXTS, max_size=3), st.lists(TEXTS, max_size=3))
def test_a_remaining_videos_reply_stays_and_one_with_a_word_of_its_own_goes(going, staying):
    going = [f"{text} secret" for text in going]
    forms = ("{}", '{{"points": ["{}"]}}')
    said = [Said(text, form.format(text)) for text in going + staying for form in forms]
    assert traces(lambda: said, going, lambda: staying) == set(going)
