import json

import pytest

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.references import match, read_captions, read_references, tidy
from autocaption_dagster.evaluation.scores import Reference
from autocaption_dagster.pipeline.benchmarks import score_file
from autocaption_dagster.pipeline.pipeline import Pipeline
from scripted_server import prompt_of
from support import on_server


def point(text, threshold="080"):
    return {"text": text, "category": "Object Description", "threshold": threshold}


KEY_POINTS = [
    {"index": 1, "passed_kp_list": [point("There is a dog."), point("There is a tree.", "090")]},
    {"index": "2", "passed_kp_list": [point("There is a ball."), point("There is a hill.", None)]},
    {"index": 3, "passed_kp_list": []},
]


def dream(idx, subset, description, events):
    messages = [{"content": [{"reference": None}]}, {"content": [{"reference": description}]}]
    return {"idx": idx, "dataset": subset, "messages": messages, "extra_info": {"events": events}}


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        text = lines if isinstance(lines, str) else "".join(f"{json.dumps(x)}\n" for x in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def evaluate(cli, scripted, write):
    def evaluate(captions, references, *options):
        name = "captions.csv" if isinstance(captions, str) else "captions.jsonl"
        files = write(name, captions), "--references", write("references.jsonl", references)
        result = cli("evaluate", *files, "--format", "json", *options)
        assert result.code == 0, result.err
        return json.loads(result.out) | {"err": result.err}

    return evaluate


def test_a_missing_caption_scores_zero_and_nothing_is_left_out_in_silence(evaluate):
    captions = [
        {"index": "1", "pred_caption": "There is a dog."},
        {"index": 9, "pred_caption": "Hi."},
    ]
    result = evaluate(captions, KEY_POINTS)
    assert (result["precision"], result["recall"], result["videos"]) == (1, 0.5, 2)
    assert (result["missing"], result["unknown"], result["no_references"]) == (["2"], ["9"], ["3"])
    assert "no known video, left out: 9" in result["err"] and "Too few" in result["err"]
    assert result["by_category"]["object"]["recall"] == 0.5
    assert evaluate(captions, KEY_POINTS, "--threshold", 0.9)["recall"] == 1 / 3


def test_a_csv_scores_as_json_lines_do_against_either_file_of_mcts_vcb(evaluate):
    by_point = [
        {"index": video, "category": "Object Description", "key_point": text, "threshold": "080"}
        for video, text in ((1, "There is a dog."), (2, "There is a ball."))
    ]
    sheet = '\ufeffVideo;Caption\r\n1;"There is a dog.\r\nThere is\u00a0a boat."\r\n'
    sheet += "2.mp4;There is a ball.\r\n"
    for references in (KEY_POINTS, by_point):
        result = evaluate(sheet, references)
        assert (result["precision"], result["recall"]) == (2 / 3, 1)


def test_a_list_keeps_its_items_apart_and_a_wrapped_sentence_stays_whole():
    assert tidy("- A dog\r\n\r\n- A  red\n  ball\ud83d ") == "- A dog\n- A red ball?"


def test_dream_1k_is_scored_by_autodq(evaluate):
    references = [
        dream(1, "film", "A dog runs. A dog jumps.", ["A dog runs.", "A dog jumps."]),
        dream(2, "web", "A man waves.", []),
    ]
    padded = "A dog runs. " + " ".join(f"A cat {'x' * n}ly flies." for n in range(2, 21))
    captions = [
        {"video": "clips/1.mp4", "caption": padded},
        {"video": 2, "caption": "A man waves."},
    ]
    result = evaluate(captions, references)
    assert (result["metric"], result["recall"], result["precision"]) == ("AutoDQ", 0.75, 0.5)
    assert result["by_subset"]["web"]["f1"] == 1


def test_vdc_with_an_nli_judge_says_that_it_is_not_vdcscore(evaluate):
    questions = [{"question": "What?", "answer": a, "category": ""} for a in ("a dog", "snow", "")]
    references = [{"Ab-1": questions}, {"Ab_1": questions}]
    result = evaluate([{"video": "Ab-1.mkv", "caption": "A dog runs."}], references)
    assert (result["accuracy"], result["score"], result["missing"]) == (0.25, None, ["Ab_1"])
    assert "not VDCscore" in result["err"]


@pytest.mark.parametrize("sign", ["judge each statement", "Split a description"])
def test_a_role_that_always_fails_gives_no_score_and_not_zero(server, write, sign):
    server.fault = lambda request: "?" if sign in prompt_of(request) else None
    captions = write(
        "c.jsonl", [{"video": n, "caption": "There is a dog and a ball."} for n in (1, 2)]
    )
    with Pipeline(None, on_server(server)) as pipeline:
        result = score_file(pipeline, captions, write("r.jsonl", KEY_POINTS))
    assert (result["f1"], result["failed_videos"]) == (None, ["1", "2"])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([{"video": 1, "text": "x"}], "none of the formats"),
        (
            [KEY_POINTS[0], {"index": 1, "passed_kp_list": []}],
            "line 2: video 1 has other references",
        ),
        ([KEY_POINTS[0], {"index": 2}], "line 2: key points: it is missing"),
        (
            [{"index": 1, "passed_kp_list": [point("A.", "high")]}],
            "line 1: key points: 0: threshold",
        ),
        (
            [{"index": 1, "passed_kp_list": [{"text": "A.", "category": "Mood"}]}],
            "'Mood' is not one",
        ),
        ([{"passed_kp_list": []}], "`index` is missing"),
    ],
)
def test_bad_references_are_refused_by_line(write, lines, cause):
    with pytest.raises(UserError, match=cause):
        read_references(write("r.jsonl", lines), 0.8)


def test_a_video_is_found_by_id_alias_or_path_and_never_by_a_guess(write):
    videos = [
        Reference("x", [], ("/a/clip.mp4",), "7"),
        Reference("y", [], ("/b/clip.mp4", "/b/7.mp4")),
    ]

    def found(*names):
        lines = [{"video": name, "caption": f"Of {name}."} for name in names]
        captions, unknown = match(read_captions(write("c.jsonl", lines)), videos)
        return [*captions, *unknown]

    assert [found(name) for name in ("x", 7, "C:\\v\\a\\clip.mp4", "7.mp4", "x.mp4")] == [
        ["x"], ["x"], ["x"], ["y"], ["x.mp4"]
    ]  # fmt: skip
    with pytest.raises(UserError, match="2 videos are called clip"):
        found("clip.mp4")
    with pytest.raises(UserError, match="line 2: 7 has another caption"):
        found("x", 7)
