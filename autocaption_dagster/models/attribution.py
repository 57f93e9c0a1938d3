"""Which cached replies may tell of a video, among those that name no one video as theirs.

Their keys are hashes, so only their words can tell. A reply stays if the videos that remain account
for it: to delete one in doubt costs at most a call, and to keep it would be a leak.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import NamedTuple

_SHORT = 8  # Words. Such a sentence, like "Yes" or a thing's name, seldom reaches a table whole.


class Said(NamedTuple):
    key: str
    text: str
    cut: bool = False


def traces(
    replies: Callable[[], Iterable[Said]],
    forgotten: Iterable[str],
    remaining: Callable[[], Iterable[str]],
) -> set[str]:
    """The keys of the `replies` to delete, given the texts of the videos that go and that stay.

    One kind is a description that no remaining video has. The other has a word, or two in a row,
    that only the forgotten texts and those descriptions have.
    """
    if not any(replies()):
        return set()
    unknown = {part for reply in replies() for part in _described(reply)}
    for text in remaining():
        for words in _sentences(text):
            unknown.difference_update(words, [" ".join(words)])
    strays = {r.key: r.text for r in replies() if not unknown.isdisjoint(_described(r))}

    telling = {phrase for text in chain(forgotten, strays.values()) for phrase in _phrases(text)}
    for text in remaining():
        telling.difference_update(_phrases(text))
    return {*strays, *(r.key for r in replies() if not telling.isdisjoint(_phrases(r.text)))}


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)


def _described(reply: Said) -> Iterator[str]:
    """What some table would have of it, if it is a description that was used."""
    if _typed(reply.text) is None:
        sentences = _sentences(reply.text)
        for words in sentences[:-1] if reply.cut and len(sentences) > 1 else sentences:
            yield from words if len(words) <= _SHORT else [" ".join(words)]


def _phrases(text: str) -> Iterator[str]:
    for words in _sentences(text):
        yield from words
        yield from map(" ".join, pairwise(words))


def _sentences(text: str) -> list[list[str]]:
    parts = re.split(r"[.!?\n。]", (_typed(text) or text).casefold())
    return [words for part in parts if (words := re.findall(r"\w+", part))]


def _typed(text: str) -> str | None:
    """The values of a typed reply, and whatever stands about it."""
    start, end = text.find("{"), text.rfind("}") + 1
    if 0 <= start < end:
        with suppress(ValueError, RecursionError):
            return "\n".join([text[:start], *strings_in(json.loads(text[start:end])), text[end:]])
    return None
