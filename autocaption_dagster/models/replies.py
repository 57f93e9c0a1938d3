"""What of a reply is its answer, and why one cannot be used."""

import re
from dataclasses import replace

from autocaption_dagster.models.interface import Failure, Reply, Request

EMPTY = Failure("its replies are empty")
MALFORMED = Failure("its replies do not have the form that was asked for")
ONLY_THOUGHTS = Failure("its thoughts use up its token limit; on a server, raise thinking_tokens")
REFUSED = Failure("it refuses", of_video=True)
LOOPS = Failure("it says one phrase over and over", of_video=True)

_TAG = "think|thinking|thought|reasoning"
_THOUGHTS_START = re.compile(rf"<(?:{_TAG})>|\[THINK]|◁think▷|<\|channel\|>analysis", re.I)
_THOUGHTS_END = re.compile(
    rf"</(?:{_TAG})>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>", re.I
)
_APOLOGY = r"(?:(?:I['’]m|I am) )?(?:\w+ )?(?:sorry|afraid)|I apologi[sz]e|apologies|as an AI"
_UNABLE = (
    r"I(?: can['’]t| can ?not| won['’]t| will not| (?:don['’]t|do not) have \w+ \w+"
    r"|(?:['’]m| am) (?:unable|not able|not allowed))(?: to| be able to)?"
)
_TASK = (
    r"help|assist|comply|fulfil|provide|describe|caption|answer|do th|view|watch|process|analy[sz]e"
    r"|access|identify|generate|create|continue|engage|see (?:the|this|any) (?:video|image)"
)
# Only at the start, so that a caption may quote a sign or own up to a doubt.
_REFUSAL = re.compile(
    rf"(?:{_APOLOGY})\b[^\"“]{{0,80}}?\b(?:{_UNABLE}|I (?:don['’]t|do not))\b"
    rf"|(?:unfortunately, )?(?:{_UNABLE} (?:\w+ly )?(?:{_TASK})|I (?:must|have to) decline)"
    r"|I (?:don['’]t|do not) (?:see|have access to) (?:a|an|any|the|this) (?:video|image)",
    re.I,
)
_FULL_STOP = re.compile(r"[^\W\d]{2}[.!?][\"”]?(?=\s|$)")


def without_thoughts(reply: Reply) -> Reply:
    """The opening tag may be in the prompt, and the closing one past the token limit."""
    if reply.text.startswith("{"):  # In a typed reply, a tag is part of a value.
        return reply
    answer = _THOUGHTS_START.split(_THOUGHTS_END.split(reply.text)[-1])[0]
    if answer == reply.text:
        return reply
    return replace(reply, text=re.sub("</?answer>", "", answer).strip(), thought=True, margin=None)


def first_sentence(reply: Reply) -> Reply:
    end = _FULL_STOP.search(reply.text)
    return replace(reply, text=reply.text[: end.end()], cut=False) if end else reply


def failure_of(reply: Reply, request: Request) -> Failure | None:
    if reply.refused or is_refusal(reply.text):
        return REFUSED
    if reply.text.strip() in ("", request.opening):
        return ONLY_THOUGHTS if reply.thought and reply.cut else EMPTY
    if loops(reply.text):
        return LOOPS
    return None if request.accepts(reply) else MALFORMED


def is_refusal(text: str) -> bool:
    return _REFUSAL.match(text.lstrip()) is not None


def loops(text: str) -> bool:
    """Whether it is mostly one phrase over and over."""
    words = re.findall(r"\w+", text)
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return len(runs) >= 24 and len(set(runs)) < 0.3 * len(runs)
