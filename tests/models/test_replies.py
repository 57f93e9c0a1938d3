import pytest

from autocaption_dagster.models.asking import greedy
from autocaption_dagster.models.interface import Reply, Request
from autocaption_dagster.models.replies import is_refusal, without_thoughts
from autocaption_dagster.pipeline.pipeline import Pipeline
from scripted_server import complete
from support import PAID, contents, on_server

THOUGHTS = " ".join(f"Hmm, step {number} of pondering." for number in range(60))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hmm.\nSo.</think>\n\nA dog.", "A dog."),
        ("Hmm. So.</think>A dog.", "A dog."),
        ("<think>Hmm, so", ""),
        ("A dog. <THINKING>Or", "A dog."),
        ("[THINK]Hmm.[/THINK]A dog.", "A dog."),
        ("<think>Hmm.</think><answer>A dog.</answer>", "A dog."),
        ('<think>{"a": 1}</think>{"a": 2}', '{"a": 2}'),
        ('{"text": "a </think> sign"}', '{"text": "a </think> sign"}'),
        ("I think it is a dog.", "I think it is a dog."),
    ],
)
def test_thoughts_are_no_part_of_a_reply(text, answer):
    assert without_thoughts(Reply(text, False, 0, 0)).text == answer


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("I'm sorry, I can't assist with that.", True),
        ("I’m sorry, but I cannot help with identifying people.", True),
        ("Sorry, I am unable to do so.", True),
        ("I apologize, but as a language model I don't have access to videos.", True),
        ("I cannot describe this video.", True),
        ("I'm unable to view videos.", True),
        ("Unfortunately, I won't be able to provide a caption.", True),
        ("I don't see any video attached.", True),
        ("As an AI, I can't watch videos.", True),
        ("A sign reads \"I'm sorry, I can't help\".", False),
        ("I can't detect any camera movement.", False),
        ("A dog runs. I cannot identify its breed.", False),
        ("Sorry is written on a card.", False),
        ("I can see a dog.", False),
    ],
)
def test_a_refusal_is_told_from_a_caption(text, refusal):
    assert is_refusal(text) == refusal


def thinker(style):
    """A model that cannot be kept from thinking, and whose thoughts count against its limit."""

    def answer(request):
        body = complete(request)
        [choice], limit = (
            body["choices"],
            request.get("max_tokens") or request["max_completion_tokens"],
        )
        said, fits = choice["message"]["content"], limit > len(THOUGHTS) // 4 + 256
        thoughts = THOUGHTS if fits else THOUGHTS[: min(4 * limit, 1200)]
        closed = f"{thoughts}</think>\n{said}" if fits else thoughts
        message = {
            "tags": {"content": f"<think>{closed}"},
            "no opening tag": {"content": closed},
            "field": {"content": said if fits else None, "reasoning": thoughts},
            "hidden": {"content": said if fits else ""},
        }[style]
        return body | {
            "choices": [{"message": message, "finish_reason": "stop" if fits else "length"}]
        }

    return answer


@pytest.mark.parametrize("style", ["tags", "no opening tag", "field", "hidden"])
def test_a_model_that_must_think_gives_the_tables_of_one_that_does_not(server, videos, style):
    def tables(home):
        settings = on_server(server, backend="server") | {"search": {"iterations": 2}}
        with Pipeline(home, settings) as pipeline:
            pipeline.run(videos, "preference_pairs", limit=1)
        return [
            list(pipeline.query(f"SELECT {columns} ORDER BY ALL").values())
            for columns in ("text FROM benchmark", "chosen, rejected FROM preference_pairs")
        ]

    plain = tables("plain")
    server.fault = thinker(style)
    assert tables("thinking") == plain and all(plain)


def test_a_host_whose_model_thinks_is_given_room_and_every_token_is_counted(ask, server):
    server.fault = thinker("hidden")
    assert all(reply.text for reply in ask(1, budget=99.0, **PAID) + ask(2, budget=99.0, **PAID))
    pipeline = Pipeline()
    cost = sum(row["cost"] for row in contents(pipeline, ["model_calls"])["model_calls"])
    assert cost == pytest.approx(pipeline.roles.loader.budget.spent())


def test_a_model_that_does_not_think_keeps_its_token_limit(ask, server):
    def answer(request):
        text, end = ("A dog runs", "length") if request["max_tokens"] == 9 else ("A dog.", "stop")
        return {"choices": [{"message": {"content": text}, "finish_reason": end}]}

    server.fault = answer
    [reply] = ask([Request("Go.", greedy(9), 0)])
    assert (reply.text, reply.cut) == ("A dog runs", True)


@pytest.mark.parametrize(
    "message", [{"content": "I'm sorry, I can't assist with that."}, {"refusal": "No."}]
)
def test_a_refusal_is_asked_again_and_only_the_usable_reply_is_kept(ask, server, message):
    server.fault = lambda _: None if server.received[1:] else {"choices": [{"message": message}]}
    [reply] = ask()
    assert "sorry" not in reply.text and len(server.received) == 2
    assert ask() == [reply] and len(server.received) == 2
