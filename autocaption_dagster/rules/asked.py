"""What a prompt asks of a caption's form: its length, and its language."""

import re

from autocaption_dagster.rules.grammar import known_share

_NUMBERS = ["one", "two", "three", "four", "five", "six"]
_LENGTH = re.compile(rf"\b({'|'.join(_NUMBERS)}|[1-9]) (?:\w+ )?sentences?\b", re.I)
_FOREIGN, _ENGLISH = 0.6, 0.8  # Shares of known words. Between them, a text may be either.


def sentences_asked(prompt: str) -> int | None:
    """The most that it allows, as in "one or two sentences"."""
    counts = [
        int(word) if word.isdigit() else _NUMBERS.index(word.lower()) + 1
        for word in _LENGTH.findall(prompt)
    ]
    return max(counts, default=None)


def is_foreign(text: str) -> bool:
    return known_share(text) < _FOREIGN


def other_language(prompt: str, caption: str) -> bool:
    """Whether just one of the two is in English."""
    least, most = sorted(map(known_share, (prompt, caption)))
    return least < _FOREIGN and most >= _ENGLISH
