"""What each back end is sent, and what is made of its complaints."""

import json

import pytest
from pydantic import Field

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.asking import Typed, greedy
from autocaption_dagster.models.interface import Request
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.settings.models import ModelSettings
from scripted_server import prompt_of
from support import PAID, fail_first

OPENED = Request("What colour is it?", greedy(20), 0, "The grass is", one_sentence=True)


class Form(Typed):
    names: list[str] = Field(min_length=1, max_length=3)
    score: int = Field(ge=0, le=5)


@pytest.mark.parametrize("backend", ["vllm", "server", "openai", "gemini", "azure"])
def test_a_schema_has_only_the_keywords_that_the_back_end_takes(ask, server, backend):
    server.fault = lambda _: "{}"
    request = Request("Go.", greedy(9), 0, schema=Form.model_json_schema())
    ask([request], budget=9.0, **PAID | {"backend": backend})
    sent = json.dumps(server.received[0]["response_format"])
    bounds = {word in sent for word in ("minItems", "maxItems", "minimum", "maximum")}
    assert "minLength" not in sent and bounds == {backend != "azure"}


def test_vllm_goes_on_from_the_opening(ask, server):
    server.fault = lambda _: " green. It is also"
    [reply], [sent] = ask([OPENED]), server.received
    assert reply.text == "The grass is green."
    assert sent["messages"][1] == {"role": "assistant", "content": "The grass is"}
    assert sent["continue_final_message"] and not sent["add_generation_prompt"]
    assert prompt_of(sent) == OPENED.prompt


@pytest.mark.parametrize(
    ("said", "whole"),
    [
        ("Green.", "The grass is green."),
        ("dry and mostly brown.", "The grass is dry and mostly brown."),
        ("The grass is green. It is wet.", "The grass is green."),
        ("A green lawn fills the picture.", "A green lawn fills the picture."),
    ],
)
def test_another_servers_fragment_is_given_its_opening(ask, server, said, whole):
    server.fault = lambda _: said
    assert ask([OPENED], backend="server")[0].text == whole
    assert len(server.received[0]["messages"]) == 1


def test_smolvlm_on_vllm_gets_its_frames_as_images_without_tiles(ask, server):
    ask(name="HuggingFaceTB/SmolVLM2-500M-Video-Instruct", frames=2)
    [sent] = server.received
    assert [part["type"] for part in sent["messages"][0]["content"][:2]] == 2 * ["image_url"]
    assert sent["mm_processor_kwargs"] == {"do_image_splitting": False}


@pytest.mark.parametrize("echo", [json.dumps, repr])
def test_a_400_that_quotes_the_request_drops_no_field(ask, server, echo):
    server.fault = lambda request: (400, {"message": f"Bad picture in {echo(request)}"})
    with pytest.raises(UserError, match="HTTP 400: Bad picture"):
        ask(backend="server")
    assert len(server.received) == 1


def test_a_400_that_quotes_the_request_drops_only_the_field_that_it_names(ask, server):
    def fault(request):
        error = {"message": "Extra inputs are not permitted", "param": "top_k", "input": request}
        return (400, error) if "top_k" in request else None

    server.fault = fault
    ask(2, backend="server", concurrency=1)
    first, *later = server.received
    assert [first.keys() - request.keys() for request in later] == [{"top_k"}, {"top_k"}]


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Overloaded", "code": 503}},
        {"error": "Overloaded"},
        {"object": "error", "message": "Overloaded"},
        {"choices": [{"message": {"content": "A d"}, "finish_reason": "error"}]},
        {"choices": [{"message": {"content": "A d"}, "error": {"code": 502}}]},
    ],
)
def test_an_error_inside_a_200_is_tried_again(ask, server, body):
    fail_first(server, *4 * [body])
    assert len(ask()[0].text) > 9 and len(server.received) == 5


def test_an_error_inside_a_200_that_waiting_cannot_clear_stops_the_run(ask, server):
    fail_first(server, {"error": {"message": "No credit", "code": 402}})
    with pytest.raises(UserError, match="HTTP 402: No credit"):
        ask()


def test_an_adapter_is_sent_frames_as_its_base_model_is(server, video, tmp_path):
    model = ModelSettings(name="SmolVLM2", backend="vllm", url=server.url, frames=2)
    with Pipeline() as pipeline:
        pipeline.roles.run(
            pipeline.roles.tuned_captioner(model, tmp_path).generate(video, [OPENED])
        )
    [sent] = server.received
    assert (sent["model"], sent["messages"][0]["content"][0]["type"]) == ("adapter", "image_url")
