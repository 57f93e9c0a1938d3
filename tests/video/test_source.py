from pathlib import Path

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.video.source import list_source


def list_videos(source):
    return [Path(file.path) for file in list_source(str(source), Pipeline().storage)]


def test_videos_are_found_at_any_depth_and_in_any_letter_case(tmp_path):
    names = ["a.mp4", "day/B.MOV", "._a.mp4", ".trash/c.mp4", "notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    assert list_videos(tmp_path) == [tmp_path / "a.mp4", tmp_path / "day/B.MOV"]


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "holds no videos"), ("gone", "does not exist"), ("f", "not a folder")]
)
def test_a_source_without_videos_is_refused(tmp_path, name, cause):
    (tmp_path / "f").touch()
    with pytest.raises(UserError, match=cause):
        list_videos(tmp_path / name)
