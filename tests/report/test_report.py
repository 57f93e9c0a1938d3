"""The report, from a folder on disk, in headless Chromium."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from autocaption_dagster.video.video import Video
from support import SENTENCES, column, write_video

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def report(run, cli):
    def report():
        with ThreadPoolExecutor(1) as apart:  # Playwright has this thread's event loop.
            pipeline = apart.submit(run, None, build={"dpo": False}).result()
        result = cli("report")
        assert result.code == 0, result.err
        return pipeline, Path(result.out.strip())

    return report


def open_video(page, index, file):
    page.goto(f"{index.with_name('video.html').as_uri()}#{Video.from_file(file).id}")
    expect(page.locator("#points li").first).to_be_visible()


def test_the_overview_has_the_funnel_the_ranking_and_every_video(report, page, videos):
    (videos / "broken.mp4").write_text("not a video")
    pipeline, index = report()
    page.goto(index.as_uri())
    counts = column(
        pipeline, "SELECT count(*) FROM benchmark GROUP BY threshold ORDER BY threshold"
    )
    shown = page.locator(".step", has_text="Benchmark points").locator(".number")
    expect(shown).to_have_text([str(count) for count in counts])
    for at in (1, 2):  # Each threshold's column adds up.
        cells = page.locator(f".funnel td:nth-child({at + 1})").all_text_contents()
        names = page.locator(".funnel td:first-child").all_text_contents()
        steps = [i for i, name in enumerate(names) if name.endswith(("index", "trees", "points"))]
        numbers = [int(re.sub(r"^\D$", "0", cell).replace("\u2212", "-")) for cell in cells]
        for start in steps:
            end = next(i for i in range(start + 1, len(numbers)) if cells[i].isdigit())
            assert sum(numbers[start:end]) == numbers[end]
    reasons = column(
        pipeline, "SELECT reason FROM drops WHERE stage NOT IN ('captions', 'judgements')"
    )
    assert set(reasons) == set(page.locator(".drop td:first-child").all_text_contents())
    expect(page.locator("#leaderboard .interval")).to_have_count(2)
    for finding in column(pipeline, "SELECT finding FROM benchmark_audit"):
        assert finding in page.locator("#audit").text_content()
    expect(page.locator(".card")).to_have_count(5)
    page.locator("#videos").scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('.picture img').naturalWidth == 4 * 64")
    page.locator("#filter").fill("quarantined")
    page.locator(".card").click()
    expect(page.locator("#facts")).to_contain_text("Quarantined: not a readable video")


def test_a_videos_page_has_its_tree_twins_rounds_and_captions(report, page, videos, video):
    write_video(videos / "old.avi", 7, codec="mpeg4")
    pipeline, index = report()
    open_video(page, index, video.path)
    own = f"WHERE video_id = '{video.id}'"
    texts = column(pipeline, f"SELECT text FROM mcts_trees {own} ORDER BY node_id")
    expect(page.locator("#tree circle")).to_have_count(len(texts))
    page.locator("#node-2 circle").click()
    expect(page.locator("#node")).to_contain_text(texts[2])
    [twins] = column(pipeline, f"SELECT count(*) FROM verified_key_points {own} AND level >= 0.8")
    expect(page.get_by_text("displaced by")).to_have_count(twins)
    [rounds] = column(
        pipeline, f"SELECT count(*) FROM reflection_trajectories {own} AND threshold = 0.8"
    )
    expect(page.locator(".rounds li")).to_have_count(rounds)
    page.wait_for_function("() => document.querySelector('video').videoWidth == 64")

    open_video(page, index, videos / "d.mp4")
    expect(page.locator(".caption mark").first).to_be_visible()
    open_video(page, index, videos / "old.avi")
    expect(page.locator("video")).to_have_count(0)
    expect(page.locator(".frames div")).to_have_count(4)


def test_verdicts_from_the_keyboard_survive_a_reload_and_reach_the_benchmark(
    report, page, video, cli
):
    pipeline, index = report()
    open_video(page, index, video.path)
    for key in "arau":
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#save")).to_have_text("Save 2 verdicts")
    rejected = page.locator("li.reject .claim").text_content()
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as("review.csv")
    assert cli("review", "review.csv").code == 0
    sql = f"SELECT text FROM benchmark WHERE video_id = '{video.id}' AND threshold = 0.8"
    before = set(column(pipeline, sql))
    assert before - set(column(report()[0], sql)) == {rejected}


def test_names_and_model_text_stay_text(report, page, videos, monkeypatch):
    monkeypatch.setattr("support.SENTENCES", [f"{text} </script>{MARKUP}" for text in SENTENCES])
    named = (videos / "d.mp4").rename(videos / f"{MARKUP}\u2028#?%.mp4")
    _, index = report()
    page.goto(index.as_uri())
    expect(page.locator(".card b").first).to_contain_text(MARKUP)
    open_video(page, index, named)
    page.locator("#node-1 circle").click()
    for part in ("#name", "#node", ".caption"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_a_removed_video_leaves_the_report(report, video):
    _, index = report()
    video.path.unlink()
    report()
    assert not list(index.parent.rglob(f"{video.id}*"))
    listed = json.loads(index.with_name("videos.js").read_text().partition("=")[2].rstrip(";\n"))
    assert len(listed["videos"]) == 3


def test_a_folder_of_other_files_and_an_empty_home_are_refused(run, cli, home, videos):
    assert "nothing to report" in cli("report").err
    run("raw_videos")
    assert "holds other files" in cli("report", "--out", videos).err
    assert cli("report").code == 0


def test_a_report_decodes_only_the_videos_whose_frames_were_not_kept(
    run, cli, home, video, monkeypatch
):
    run("raw_videos")
    kept, decoded, frames = home.strip(video.id).read_bytes(), [], Video.frames
    home.strip(video.id).unlink()
    monkeypatch.setattr(Video, "frames", lambda seen, n: decoded.append(seen) or frames(seen, n))
    strips = Path(cli("report").out.strip()).with_name("frames")
    assert decoded == [video] and len(list(strips.iterdir())) == 4
    assert (strips / f"{video.id}.jpg").read_bytes() == kept
