"""The parts of a chat completion that we read. Servers differ in which they leave out."""

import math

from pydantic import BaseModel

from autocaption_dagster.models.interface import Reply


class _Odds(BaseModel):
    token: str
    logprob: float | None = None


class _Token(BaseModel):
    top_logprobs: list[_Odds] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class Completion(BaseModel):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None

    def reply(self) -> Reply:
        usage, choice = self.usage or _Usage(), next(iter(self.choices), None)
        read = usage.prompt_tokens or 0
        # Some hosts bill hidden thoughts in the total alone.
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - read)
        if not choice or not choice.message or choice.finish_reason == "content_filter":
            return Reply("", False, read, written)
        first = next(iter((choice.logprobs and choice.logprobs.content) or []), _Token())
        top = [(o.token, o.logprob) for o in first.top_logprobs or [] if o.logprob is not None]
        text = (choice.message.content or "").strip()
        return Reply(text, choice.finish_reason == "length", read, written, _margin(top))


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
