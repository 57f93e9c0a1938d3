"""The report, from a folder on disk, in headless Chromium. All share one browser and one home."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import av
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from recordings import recording

from autocaption_dagster import report as reporting
from autocaption_dagster.evaluation.judging import with_sources
from autocaption_dagster.home import Home
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.report.removal import remove_videos
from autocaption_dagster.report.scripts import read_script
from autocaption_dagster.rows import Verdict
from support import SENTENCES, column, write_video

MARKUP = "<img src=x onerror=alert(1)>"
FOX, KITE = '=A fox, "asleep", lies there.', "A yellow kite hangs in the sky."


def apart(work, *arguments):
    """Playwright has this thread's event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work, *arguments).result()


def write_film(path):
    """Three seconds in which a square goes left before a still wall."""
    random = np.random.default_rng(0)
    wall = random.integers(0, 255, (32, 48, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    square = random.integers(0, 80, (9, 9, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "18"})
        stream.codec_context.width, stream.codec_context.height = 192, 128
        for step in range(30):
            picture, left = wall.copy(), 150 - 7 * max(step - 10, 0)
            picture[46:82, left : left + 36] = square
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())


class Site:
    """A home and its report."""

    def __init__(self, path):
        self.home, self.folder = Home.at(path), path / "report"

    def run(self, until=None, videos=None):
        def run():
            with Pipeline(self.home) as pipeline:
                pipeline.run(videos, until)

        apart(run)

    def write(self, holding=None):
        reporting.write_report(Pipeline(self.home), self.folder, holding)

    def column(self, sql):
        return column(Pipeline(self.home), sql)

    def lines(self):
        return read_script(self.folder / "videos.js")["videos"]

    def id(self, name):
        return next(line["id"] for line in self.lines() if line["name"].startswith(name))

    def overview(self, page):
        page.goto((self.folder / "index.html").as_uri())

    def open(self, page, name):
        anew = uuid4().hex  # Or only the fragment might change, and the page not be loaded.
        page.goto(f"{(self.folder / 'video.html').as_uri()}?{anew}#{self.id(name)}")
        expect(page.locator("#facts")).not_to_be_empty()


@pytest.fixture(scope="module")
def _tab():
    """One for all, since each new one starts processes. Our pages may raise no error."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    closed = "--host-resolver-rules=MAP * ~NOTFOUND"
    light = ["--disable-gpu", "--disable-features=RenderDocument,BackForwardCache"]
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*quiet, closed, *light]
        )
        yield browser.new_page()


@pytest.fixture
def page(_tab):
    _tab.set_viewport_size({"width": 1000, "height": 560})
    yield _tab
    _tab.evaluate("localStorage.clear()")
    assert not _tab.page_errors()


def swap_storage(page, held):
    """Makes it another person's browser, and returns what it held."""
    return page.evaluate(
        "held => { const was = { ...localStorage }; localStorage.clear(); "
        "Object.assign(localStorage, held); return was }",
        held,
    )


@pytest.fixture
def site(tmp_path_factory, _clips, scripted, monkeypatch):
    """It is built once, and must not change."""
    folder = tmp_path_factory.getbasetemp() / "site"
    site, videos = Site(folder / "home"), folder / "videos"
    usual = type(scripted)._text
    monkeypatch.setattr(
        scripted, "_text", lambda r: SENTENCES[0] if r.opening == "A" else usual(scripted, r)
    )
    monkeypatch.setattr("support.SENTENCES", [*SENTENCES, f"There is a sign </script>{MARKUP}."])
    if not site.folder.exists():
        (videos / "yard").mkdir(parents=True)
        for name, clip in {"a": "a", "yard/b": "b", f"yard/d {MARKUP}\u2028#?%": "d"}.items():
            (videos / f"{name}.mp4").write_bytes(_clips[clip])
        (videos / "broken.mp4").write_text("not a video")
        write_video(videos / "old.avi", 7, codec="mpeg4")
        write_film(videos / "film.mp4")
        for name, said in (("terse", SENTENCES[1]), ("wordy", f"{' '.join(SENTENCES)} {MARKUP}")):
            lines = "".join(f'{file.name},"{said}"\n' for file in videos.rglob("*.*"))
            (folder / f"{name}.csv").write_text(f"video,caption\n{lines}")
        imported = [str(folder / f"{name}.csv") for name in ("terse", "wordy")]
        site.home.write_settings(
            {"videos": str(videos), "test_share": 0.3, "build": {"dpo": False}}
            | {"search": {"iterations": 6}, "evaluation": {"imported": imported}}
            | {"reflection": {"revisions": 2, "dimensions": ["camera", "detailed"]}}
        )
        site.run()
        site.write()
    return site


@pytest.fixture
def own(site, tmp_path):
    """A copy that a test may change, which is the command's home."""
    return Site(shutil.copytree(site.home.path, tmp_path / "home", symlinks=True))


@pytest.fixture
def send(cli):
    """Saves the page's reviews, and has the home take the file in."""

    def send(page):
        with page.expect_download() as download:
            page.keyboard.press("s")
        download.value.save_as("review.csv")
        result = apart(cli, "review", "review.csv")
        assert result.code == 0, result.err
        return result

    return send


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def verdicts(page):
    """Of the points in the list, as a for accepted, r for rejected, and a dot for neither."""
    return page.locator("#points li:not(.end)").evaluate_all(
        "all => all.map(li => li.matches('.accept') ? 'a' : li.matches('.reject') ? 'r' : '.')"
        ".join('').replace(/\\.*$/, '')"
    )


def player_time(page):
    return page.locator("video").evaluate("video => video.currentTime")


def test_no_key_judges_a_point_that_is_off_screen(site, page):
    site.open(page, "a.")
    press(page, "a" * 12)
    assert page.locator("#points").evaluate("list => list.scrollTop")
    press(page, "n")
    expect(page.locator("#name")).to_have_text("b.mp4")
    expect(page.locator("#tally")).to_contain_text("0 of")
    expect(page.locator("[aria-current]")).to_be_in_viewport(ratio=1)
    page.locator("#search").scroll_into_view_if_needed()
    press(page, "r")
    assert not verdicts(page)
    press(page, "r")
    assert verdicts(page) == "r"


def test_saving_again_reverses_no_newer_verdict(own, page, send):
    own.open(page, "a.")
    press(page, "a")
    expect(page.locator("#save")).to_have_text("Save 1 change")
    send(page)
    expect(page.locator("#save")).to_have_text("Saved ✓")
    first = swap_storage(page, {})
    press(page, "kr")
    assert "overturn" in send(page).err
    swap_storage(page, first)
    press(page, "a")
    assert "a newer review stands" in send(page).err
    own.write()
    own.open(page, "a.")
    assert verdicts(page) == "ra"
    expect(page.locator("#save")).to_be_hidden()


def test_the_cursor_and_undo_outlive_a_reload_and_stop_at_the_last_point(site, page):
    site.open(page, "a.")
    press(page, "aaaaa")
    site.open(page, "a.")
    press(page, "r")
    assert verdicts(page) == "aaaaar"
    press(page, "uu")
    assert verdicts(page) == "aaaa"
    count = page.locator("li.group-0").count()
    press(page, "a" * (count - 4) + "r")
    assert verdicts(page) == "a" * count
    expect(page.locator("[aria-current]")).to_contain_text("All checked")


def test_a_new_home_at_the_same_path_starts_clean_and_drafts_can_be_discarded(own, page, send):
    own.open(page, "a.")
    press(page, "aa")
    page.locator("#show-held").click()
    page.locator("#held-list button").last.click()
    assert verdicts(page) == ".a"
    shutil.rmtree(own.home.path)
    write_video(Path("other/a.mp4"), 3)
    own.home.write_settings({"videos": str(Path("other").resolve()), "search": {"iterations": 1}})
    own.run("benchmark")
    own.write()
    own.open(page, "a.")
    expect(page.locator("#show-held")).to_be_hidden()
    press(page, "r")
    assert send(page).out == "0 accepted, 1 rejected\n"


def test_a_point_leads_to_its_node_which_ticks_only_the_benchmarks_points(site, page):
    site.open(page, "a.")
    of_video = f"FROM verified_key_points WHERE video_id = '{site.id('a.')}'"

    def open_first_node(having):
        [node] = site.column(f"SELECT min(node_id) {of_video} AND {having}")
        page.locator(".node", has_text=f"node {node}").first.click()
        expect(page.locator(f"#node-{node}")).to_contain_class("chosen")
        expect(page.locator("#node")).to_be_in_viewport()
        kept = site.column(f"SELECT text {of_video} AND node_id = {node} AND level < 0.8")
        expect(page.locator("#node .good button")).to_have_text(kept)
        return kept

    open_first_node("level >= 0.8")
    expect(page.locator("#node .missed").first).to_contain_text("displaced by")
    kept = open_first_node("level < 0.8")
    page.locator("#node .good button").first.click()
    press(page, "r")
    expect(page.locator("#node .good button")).to_have_text(kept[1:])


def test_the_list_sorts_and_its_filter_holds_through_next_and_back(site, page):
    site.open(page, "film")
    press(page, "a")
    site.overview(page)
    names = page.locator(".card b")
    for figure in ("points", "passed", "score"):
        page.locator("#sort").select_option(f"-{figure}")
        by_name = {line["name"]: line.get(figure, -1) for line in site.lines()}
        figures = [by_name[name] for name in names.all_text_contents()]
        assert figures == sorted(figures, reverse=True) and figures[0] > 0
    page.locator("#sort").select_option("-checked")
    expect(names.first).to_have_text("film.mp4")
    page.locator("#filter").fill(site.id("a.")[:6])
    expect(names).to_have_count(0)
    page.locator("#filter").fill("yard")
    names.first.click()
    expect(page.locator("#name")).to_have_text("b.mp4")
    press(page, "n")
    expect(page.locator("#position")).to_have_text("2 of 2 for “yard”")
    for _ in range(2):
        page.go_back()
    expect(page.locator("#filter")).to_have_value("yard")
    expect(names).to_have_count(2)


def test_each_funnel_adds_up_in_its_own_unit(site, page):
    site.overview(page)
    expect(page.locator(".funnel th:first-child")).to_have_text(
        ["Videos", "Key points", "Trajectories"]
    )
    for funnel in page.locator(".funnel").all():
        for at in (2, 3):
            first, *cells = funnel.locator(f"td:nth-child({at})").all_text_contents()
            left = int(first)
            for cell in cells:
                assert not cell.isdigit() or int(cell) == left
                left -= int(cell[1:]) if cell.startswith("\u2212") else 0
    reasons = "SELECT reason FROM drops WHERE stage NOT IN ('captions', 'judgements')"
    assert set(site.column(reasons)) == set(page.locator(".drop td:first-child").all_inner_texts())
    counts = site.column("SELECT count(*) FROM benchmark GROUP BY threshold ORDER BY threshold")
    shown = page.locator(".step", has_text="Benchmark points").locator(".number")
    expect(shown).to_have_text(list(map(str, counts)))
    for finding in site.column("SELECT finding FROM benchmark_audit"):
        assert finding in page.locator("#audit").text_content()


def test_figures_are_explained_and_a_low_pass_rate_is_flagged(own, page, send, monkeypatch):
    own.open(page, "a.")
    expect(page.locator("#node")).to_contain_text("the share of its points that passed")
    press(page, "arara?")
    expect(page.locator("#help")).to_contain_text("log-odds", use_inner_text=True)
    send(page)
    own.run("benchmark_audit")
    trained = {"table": "dpo_checkpoint", "threshold": 0.8, "steps": 2, "base_model": "m"}
    trained |= {"pairs": 9, "accuracy": 0.67, "margin": 1.5, "curves": {"accuracy": [0, 1]}}
    usual = reporting.overview
    monkeypatch.setattr(reporting, "overview", lambda p: usual(p) | {"checkpoints": [trained]})
    own.write()
    own.overview(page)
    expect(page.locator(".notice").last).to_contain_text("People accepted 3 of 5")
    expect(page.locator("#training dt").first).to_have_text("Accuracy 67%")


def test_the_page_says_why_there_is_no_video_to_play(own, page):
    page.goto(f"{(own.folder / 'video.html').as_uri()}#nothing")
    expect(page.locator("#name")).to_have_text("No such video")
    expect(page.locator("#content")).to_be_hidden()
    own.open(page, "broken")
    expect(page.locator("#absent")).to_contain_text("Quarantined: not a readable video")
    (own.folder / f"videos/{own.id('a.')}.mp4").unlink()
    for name in ("old", "a."):
        own.open(page, name)
        expect(page.locator("#no-player")).to_contain_text("cannot play")
        expect(page.locator("#frames div")).to_have_count(4)
    own.write("none")
    own.write()
    own.open(page, "a.")
    expect(page.locator("#no-player")).to_contain_text("without the videos")
    assert not list(own.folder.glob("videos/*"))


def test_copies_play_wherever_the_videos_go(home, scripted, page):
    file, site = write_video(Path("source/old.avi"), 7, codec="mpeg4"), Site(home.path)
    site.run("raw_videos", file.parent)
    site.write("copy")
    file.unlink()
    site.write()
    site.open(page, "old")
    expect(page.locator("video")).to_have_js_property("videoWidth", 64)
    site.write("link")
    site.open(page, "old")
    expect(page.locator("#no-player")).to_contain_text("has moved")


def test_a_clip_plays_its_own_span_of_a_file_that_is_linked_once(page, scripted, tmp_path):
    site, file = Site(tmp_path / "home"), recording(tmp_path / "long/film.mp4", 3, 3, 3)
    site.home.write_settings({"videos": str(file.parent), "limits": {"seconds": 4.0}})
    site.run("raw_videos")
    site.write()
    first, second, third = site.lines()
    assert second["span"] == [3, 6] and len(list(site.folder.glob("videos/*"))) == 1
    page.goto(f"{(site.folder / 'video.html').as_uri()}#{second['id']}")
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    press(page, ["ArrowLeft"])
    assert player_time(page) == pytest.approx(3, abs=0.01)
    press(page, ["ArrowRight"] * 5)
    assert 5.8 < player_time(page) < 6
    press(page, " ")
    page.wait_for_function("() => document.querySelector('video').currentTime < 5")
    assert player_time(page) >= 3

    remove_videos(site.folder, {first["id"], second["id"]})
    assert len(list(site.folder.glob("videos/*"))) == 1
    remove_videos(site.folder, {third["id"]})
    assert not list(site.folder.glob("videos/*"))


def test_a_phone_shows_every_table_and_heading_and_can_undo(site, page):
    page.set_viewport_size({"width": 390, "height": 844})
    too_wide = (
        "[...document.querySelectorAll('section, td')]"
        ".filter(each => each.getBoundingClientRect().right > 390).length"
    )
    site.overview(page)
    assert not page.evaluate(too_wide)
    page.get_by_role("link", name="Spending").click()
    covered = "h => { const {x, y} = h.getBoundingClientRect(); "
    covered += "return document.elementFromPoint(x + 5, y + 5) !== h }"
    assert not page.locator("#spending h2").evaluate(covered)
    assert page.locator("#spending td").nth(1).bounding_box()["width"] > 300
    site.open(page, "d ")
    assert not page.evaluate(too_wide)
    for button in ("#accept", "#reject", "#undo"):
        page.locator(button).click()
    assert verdicts(page) == "a"


def test_edited_added_and_restored_points_reach_the_benchmark(own, page, send):
    own.open(page, "a.")
    for key, text in (("e", FOX), ("i", KITE)):
        press(page, key)
        page.locator("#editor-text").fill(text)
        press(page, ["Enter"])
    refused = page.locator("li.group-2", has_text="rejected by").first
    restored = refused.locator(".claim").text_content()
    refused.get_by_label("accept").click()
    assert send(page).out == "1 accepted, 0 rejected, 1 corrected, 1 added\n"
    with Path("review.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["text"] == f"'{FOX}"
    own.run("benchmark")
    own.write()
    own.open(page, "a.")
    expect(page.locator("#show-held")).to_be_hidden()
    assert set(page.locator("li.group-0.accept .claim").all_inner_texts()) == {FOX, KITE, restored}
    for text in (FOX, KITE):
        page.locator("#points li", has_text=text).get_by_label("reject").click()
    send(page)
    own.run("benchmark")
    assert not own.column("SELECT text FROM benchmark WHERE origin = 'person'")


def test_a_timed_point_seeks_and_shows_what_was_measured_and_keys_play(site, page):
    site.open(page, "film")
    text = "A brown dog moves from right to left."
    [start] = site.column(f"SELECT max(start_s) FROM verified_key_points WHERE text = '{text}'")
    page.get_by_text(text, exact=True).first.click()
    expect(page.locator("#evidence")).to_contain_text("goes left by")
    expect(page.locator("#box")).to_be_visible()
    assert start > 0.5 and player_time(page) == pytest.approx(start, abs=0.01)
    press(page, ["ArrowRight"])
    assert player_time(page) == pytest.approx(start + 1, abs=0.01)
    for paused in (False, True):
        press(page, " ")
        expect(page.locator("video")).to_have_js_property("paused", paused)


def test_captions_and_pairs_stand_side_by_side_and_all_text_stays_text(site, page):
    site.open(page, "d ")
    left, right = page.locator("#compared select").all()
    left.select_option("terse")
    right.select_option("wordy")
    expect(page.locator("#compared .caption").first).to_have_text(SENTENCES[1])
    differing = site.column(
        f"SELECT text FROM judgements WHERE video_id = '{site.id('d ')}' AND threshold = 0.8 AND "
        "side = 'recall' AND model != 'base' GROUP BY text HAVING count(DISTINCT entailed) = 2"
    )
    shown = page.locator("details[open] .coverage td:last-child").all_text_contents()
    assert differing and sorted(shown) == sorted(differing)
    for part in ("#name", "#compared"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)

    widest = "FROM preference_pairs WHERE threshold = 0.8 AND position = 0"
    [pair] = Pipeline(site.home).query(widest).rows()
    site.open(page, next(line["name"] for line in site.lines() if line["id"] == pair["video_id"]))
    expect(page.locator(".pair .caption")).to_have_text([pair["chosen"], pair["rejected"]])


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        (False, None, ["✗ one", "two: not asked"]),
        (False, True, ["✗ one", "✓ two"]),
        (True, None, ["✓ one", "two: no answer"]),
        (None, None, ["one: no answer", "two: no answer"]),
    ],
)
def test_a_verifier_that_was_spared_a_point_has_not_failed(site, page, first, second, shown):
    site.open(page, "d ")
    given = [vars(Verdict("one", first, None, 0)), vars(Verdict("two", second, None, 0))]
    page.evaluate("verdicts => showPoints([{ ...points[0], category: null, verdicts }])", given)
    assert page.locator("#points .tag").all_text_contents() == shown


def test_each_sentence_is_marked_in_any_order_and_a_failed_judgement_is_no_fault(site, page):
    site.open(page, "d ")
    said = ["Perhaps it snows.", "A dog runs.", "A cat sits."]
    sources = with_sources(said[1:], said)
    entailed = dict(zip(said, [False, True, None], strict=True))
    rows = [{"text": t, "sentence": s, "entailed": entailed[s]} for t, s in sources.items()]
    page.evaluate(
        "([text, rows]) => fill(byId('compared'), marked(text, rows))", [" ".join(said), rows]
    )
    expect(page.locator("#compared")).to_have_text(" ".join(said))
    marks = page.locator("#compared mark").evaluate_all(
        "all => all.map(mark => [mark.textContent, mark.className])"
    )
    assert marks == [[said[0], "bad"], [said[1], "good"]]
