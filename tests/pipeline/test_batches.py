import tracemalloc
from dataclasses import replace

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from autocaption_dagster.pipeline.outputs import by_video, row_finder
from autocaption_dagster.pipeline.stages import STAGES
from autocaption_dagster.store.tables import Output


@given(st.lists(st.sampled_from("abc")), st.integers(1, 5))
def test_a_video_has_the_same_rows_in_arrow_as_in_python(owners, chunk):
    rows = [{"video_id": video, "number": number} for number, video in enumerate(owners)]
    schema = pa.schema({"video_id": pa.string(), "number": pa.int64()})
    table = pa.Table.from_batches(pa.Table.from_pylist(rows, schema).to_batches(chunk), schema)
    assert list(map(row_finder(table), "abcd")) == [by_video(rows)[video] for video in "abcd"]


def tree(video):
    def point():
        return {"text": "A dog runs.", "verdicts": [{"margin": 1.0}, {"margin": 2.0}]}

    return [{"video_id": video, "node_id": n, "key_points": [point(), point()]} for n in range(150)]


def test_a_batch_is_stored_whole_and_in_order_but_never_held_as_objects(run, videos, monkeypatch):
    async def work(task):
        return Output(tree(task.video.id))

    for number in range(26):
        padding = b"\0\0\0\x0cfree" + number.to_bytes(4)
        (videos / f"{number}.mp4").write_bytes((videos / "a.mp4").read_bytes() + padding)
    monkeypatch.setitem(STAGES, "mcts_trees", replace(STAGES["mcts_trees"], work=work))
    [batch] = run("raw_videos", batch_size=30).store.manifests("raw_videos")

    tracemalloc.start()
    try:
        pipeline = run("mcts_trees", batch_size=30)
        peak = tracemalloc.get_traced_memory()[1]
        rows = [row for video in sorted(batch.videos) for row in tree(video)]
        assert peak < tracemalloc.get_traced_memory()[0] / 2
    finally:
        tracemalloc.stop()
    stored = pipeline.query("SELECT video_id, node_id FROM mcts_trees").values()
    assert list(stored) == [(row["video_id"], row["node_id"]) for row in rows]
