"""The parts of a chat completion that we read. Servers differ in which they leave out."""

import math

from pydantic import BaseModel

from autocaption_dagster.models.interface import Reply
from autocaption_dagster.models.replies import without_thoughts


class _Odds(BaseModel):
    token: str
    logprob: float | None = None


class _Token(BaseModel):
    top_logprobs: list[_Odds] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None

    @property
    def parts(self) -> list[_Part]:
        content = self.content or ""
        return [_Part(type="text", text=content)] if isinstance(content, str) else content


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None

    def reply(self) -> Reply:
        usage, choice = self.usage or _Usage(), next(iter(self.choices), _Choice())
        message, details = choice.message or _Message(), usage.completion_tokens_details
        read, shown = usage.prompt_tokens or 0, usage.completion_tokens or 0
        # Some hosts bill hidden thoughts in the total alone.
        written = max(shown, (usage.total_tokens or 0) - read)
        if choice.finish_reason == "content_filter" or message.refusal:
            return Reply("", False, read, written, refused=True)
        text = "".join(part.text for part in message.parts if part.type == "text")
        cut = choice.finish_reason == "length"
        signs_of_thought = [
            message.reasoning or message.reasoning_content,
            any(part.type == "thinking" for part in message.parts),
            (details and details.reasoning_tokens) or written > shown,
            cut and not text.strip(),
        ]
        if any(signs_of_thought):  # Then the first token is no answer, and has no margin.
            return without_thoughts(Reply(text, cut, read, written, thought=True))
        first = next(iter((choice.logprobs and choice.logprobs.content) or []), _Token())
        top = [(o.token, o.logprob) for o in first.top_logprobs or [] if o.logprob is not None]
        return without_thoughts(Reply(text, cut, read, written, _margin(top)))


def _margin(top: list[tuple[str, float]]) -> float | None:
    """A word that is not listed is no likelier than the last that is."""
    words = [(token.strip(" \nĠ▁").lower(), odds) for token, odds in top]
    if len(words) < 2 or max(words, key=lambda word: word[1])[0] not in ("yes", "no"):
        return None
    floor = min(odds for _, odds in words)

    def log_odds(wanted: str) -> float:
        found = [odds for word, odds in words if word == wanted] or [floor]
        return max(found) + math.log(sum(math.exp(odds - max(found)) for odds in found))

    return log_odds("yes") - log_odds("no")
