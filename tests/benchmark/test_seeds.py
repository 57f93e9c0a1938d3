from autocaption_dagster.pipeline.pipeline import Pipeline
from support import column


def test_a_list_files_caption_seeds_its_videos_points(home, scripted, videos, tmp_path, cli):
    listed = tmp_path / "list.csv"
    listed.write_text(
        f"path,caption\n{videos}/a.mp4,A fox sleeps. There is snow.\n{videos}/b.mp4,\n"
    )
    with Pipeline(home) as pipeline:
        pipeline.run(listed, "benchmark")
    seeded = "SELECT DISTINCT text FROM benchmark WHERE origin = 'seed' AND overall"
    texts = column(pipeline, seeded)
    assert texts and all("fox" in text for text in texts)
    assert not pipeline.status().stale("mcts_trees")
    for file in home.path.glob("store/tables/video_index/all/*.parquet"):
        file.write_text("damaged")
    assert cli("query", "FROM benchmark").code == 0
