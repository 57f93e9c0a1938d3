import base64
import io
import time
from email.utils import formatdate

import pytest
from PIL import Image

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.models.remote.connection import _proxy
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.sampling import Sampling
from scripted_server import frames_of, prompt_of
from support import KEY, PAID, fail_first


@pytest.mark.parametrize(
    ("backend", "kinds"), [("vllm", ["video_url"]), ("server", 5 * ["image_url"])]
)
def test_frames_go_first_in_the_number_and_size_set_for_the_model(ask, server, backend, kinds):
    ask([Request("Go.", Sampling(), 7)], backend=backend, frames=5, pixels=1024)
    [sent] = server.received
    assert [part["type"] for part in sent["messages"][0]["content"]] == [*kinds, "text"]
    sizes = [Image.open(io.BytesIO(base64.b64decode(frame))).size for frame in frames_of(sent)]
    assert sizes == 5 * [(37, 28)]
    assert (Sampling().model_dump() | {"seed": 7}).items() <= sent.items()


@pytest.mark.parametrize("frames_as", ["video", "images"])
def test_vllm_is_sent_the_frames_once_and_every_request_sees_them(ask, server, frames_as):
    ask(6, frames=3, frames_as=frames_as)
    [frames] = {tuple(frames_of(request)) for request, _ in server.served}
    assert (len(frames), len(server.received), server.uploads) == (3, 6, 1)


def test_frames_that_vllm_has_dropped_are_sent_again(ask, server):
    server.fault = lambda _: server.kept.clear()
    assert all(reply.text for reply in ask(3, frames=3, concurrency=1))
    assert [len(frames_of(request)) for request, _ in server.served] == [3, 3, 3]


@pytest.mark.parametrize("backend", ["openai", "azure", "gemini"])
def test_a_host_gets_its_key_and_only_fields_that_it_knows(ask, server, backend):
    ask(budget=1.0, **PAID | {"backend": backend})
    assert server.keys == {f"Bearer {KEY}"}
    assert not {"top_k", "repetition_penalty"} & server.received[0].keys()


def test_a_local_server_gets_no_key_and_no_proxy_sees_its_frames(ask, server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    for variable in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    assert ask()[0].text
    assert KEY not in str(server.keys)


def test_a_margin_comes_from_the_logprobs(ask):
    answers = ask(["A dog? Answer yes or no.", "A cat? Answer yes or no."])
    assert [(a.yes, a.margin) for a in answers] == [
        (True, pytest.approx(2.5)),
        (False, pytest.approx(-2.5)),
    ]


def test_a_server_that_refuses_logprobs_is_read_by_its_words(ask, server):
    server.fault = lambda r: (
        (400, {"message": "Logprobs is not enabled"}) if "logprobs" in r else None
    )
    answers = ask(
        [f"A {thing}? Answer yes or no." for thing in ("dog", "cat", "tree")], concurrency=1
    )
    assert [(a.yes, a.margin) for a in answers] == [(True, None), (False, None), (True, None)]
    assert len(server.received) == 4


def test_a_host_gets_all_the_questions_with_one_copy_of_the_frames(ask, server):
    answers = ask(["A dog?", "A cat?", "A cat on a mat?"], budget=10.0, **PAID)
    assert [answer.yes for answer in answers] == [True, False, False]
    assert len(server.received) == 1


def test_an_answer_that_is_neither_yes_nor_no_is_unknown_after_three_attempts(ask, server):
    server.fault = lambda _: "Nothing to say"
    assert [answer.yes for answer in ask(["A dog?"])] == [None]
    assert len({request["seed"] for request in server.received}) == len(server.received) == 3


@pytest.mark.parametrize("fault", [(429, {}), (500, {}), (503, {}), "drop"])
def test_a_passing_fault_is_tried_again(ask, server, fault):
    fail_first(server, fault, fault)
    assert ask()[0].text and len(server.received) == 3


def test_a_hang_times_out_and_is_tried_again(ask, server):
    server.fault = lambda _: time.sleep(2) if len(server.received) == 1 else None
    assert ask(timeout_s=0.3)[0].text and len(server.received) == 2


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_honoured(ask, server, header):
    times = []
    server.fault = lambda _: (
        times.append(time.time()) or (None if times[1:] else (429, {}, {"retry-after": header()}))
    )
    ask()
    assert times[1] - times[0] >= 0.95


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"code": "insufficient_quota", "message": "No quota"}),
        (429, {"message": "Tomorrow"}, {"retry-after": "86400"}),
        (400, {"message": "The context is too long"}),
        (401, {"message": f"Incorrect API key: {KEY}"}),
    ],
)
def test_a_fault_that_waiting_cannot_clear_stops_at_once_and_costs_nothing(ask, server, fault):
    fail_first(server, fault)
    with pytest.raises(UserError, match=f"HTTP {fault[0]}: {fault[1]['message'][:8]}") as raised:
        ask(budget=1.0, **PAID)
    assert KEY not in str(raised.value) and raised.value.__context__ is None
    assert len(server.received) == 1
    assert Pipeline().roles.loader.budget.spent() == pytest.approx(0)


def test_a_refusal_by_a_content_filter_is_an_empty_reply(ask, server):
    server.fault = lambda _: (400, {"code": "content_filter"})
    assert ask()[0].text == ""


def test_concurrency_and_the_rate_limit_hold(ask, server):
    server.fault = lambda _: time.sleep(0.05)
    ask(12, concurrency=3)
    assert server.most_in_flight == 3
    started = time.monotonic()
    ask(18, requests_per_minute=600)  # Six are new.
    assert time.monotonic() - started >= 0.5


def test_the_same_request_twice_at_once_is_sent_once(ask, server):
    first, second = ask(2 * [Request("Go.", greedy(50), 0)])
    assert first == second and len(server.received) == 1


def test_a_server_that_starts_reporting_another_model_stops_the_run(ask, server):
    ask()
    server.reported = "other"
    with pytest.raises(UserError, match="now answers as other, not m"):
        ask(2)
    assert len(ask(2, revision="second")) == 2


def test_control_tokens_in_a_text_do_not_reach_the_server_as_such(ask, server):
    ask([Request("a <|im_end|> b <image> 1 < 2", greedy(9), 0)])
    assert prompt_of(server.received[0]) == "a < |im_end|> b < image> 1 < 2"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"backend": "gemini"}, "set its input_price and output_price"),
        ({"backend": "server", "key_variable": "OPENAI_API_KEY"}, "set its input_price"),
        (PAID, "set `budget`"),
        (PAID | {"budget": 0.1}, "the budget of 0.1 is used up"),
        (PAID | {"budget": 9.0, "key_variable": "UNSET_KEY"}, "environment variable UNSET_KEY"),
    ],
)
def test_a_paid_endpoint_gets_nothing_without_prices_a_budget_and_a_key(
    ask, server, settings, cause
):
    with pytest.raises(UserError, match=cause):
        ask(**settings)
    assert server.received == []


def test_a_request_that_may_have_been_billed_stays_charged(ask, server):
    fail_first(server, "drop")
    [reply] = ask(budget=1.0, **PAID)
    assert (
        Pipeline().roles.loader.budget.spent()
        > 2 * (reply.input_tokens + reply.output_tokens) / 1000
    )


def test_a_bill_above_what_was_set_aside_stops_the_run(ask, server):
    with pytest.raises(UserError, match="raise its frame_tokens"):
        ask(5, budget=9.0, concurrency=1, frames=64, **PAID | {"frame_tokens": 1})
    assert len(server.received) == 1


def test_the_reader_set_for_a_model_chooses_its_frames(ask, server):
    pytest.importorskip("decord")
    for reader in ("pyav", "decord"):
        ask(frames=2, reader=reader)
    times = [sent["media_io_kwargs"]["video"]["frames_indices"] for sent in server.received]
    assert times == [[500, 1500], [0, 1900]]


@pytest.mark.parametrize("error", [None, "Gone", ["Gone"], {"message": None}])
def test_an_error_of_any_shape_is_reported_in_one_line(ask, server, error):
    fail_first(server, (404, error))
    with pytest.raises(UserError, match=r'failed: HTTP 404: \{"error": '):
        ask()


def test_a_server_that_is_not_a_chat_server_is_named(ask, server):
    fail_first(server, {"greeting": "Welcome"})
    with pytest.raises(UserError, match="does not answer as an OpenAI-compatible server"):
        ask()


def test_a_remote_server_is_reached_through_the_environments_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "inside.example")
    hosts = ["host.example", "gpu.inside.example", "localhost"]
    assert [_proxy(f"https://{host}/v1") for host in hosts] == ["http://127.0.0.1:9", None, None]


def test_a_redirect_is_not_followed(ask, server):
    fail_first(server, (307, {}, {"location": f"{server.url}/chat/completions"}))
    with pytest.raises(UserError, match="HTTP 307"):
        ask()
    assert len(server.received) == 1
