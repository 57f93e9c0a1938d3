"""The questioner: turns a key point into the yes/no questions that must all hold."""

from collections.abc import Sequence
from functools import lru_cache

from autocaption_dagster.rules.extractor import taken_for_granted
from autocaption_dagster.rules.grammar import Phrase, base_form, parse


class RuleQuestioner:
    async def questions(self, points: Sequence[str]) -> list[list[str]]:
        return [questions(point) for point in points]


def questions(point: str) -> list[str]:
    return list(_questions(point))


@lru_cache(maxsize=4096)  # A video's nodes and captions make the same points again and again.
def _questions(point: str) -> tuple[str, ...]:
    """Asked whether a cage is wooden, a verifier takes the cage for granted: so ask for it too."""
    statements = [*taken_for_granted(parse(point)), parse(point)]
    return tuple(dict.fromkeys(map(_question, statements)))


def _question(phrase: Phrase) -> str:
    # "Is there no dog?" may be answered "no" either way, so a negation is never inverted.
    if found := phrase.match("([DJNIX] [^BVMZKWCQ]*) ([BVM]) ([^BVMZ]*)"):
        _, subject, verb, rest = found
        if (verb + rest).match("[BM] .* | (?:has|have) E (?![JN]) .*"):
            return f"{verb.text.capitalize()} {(subject + rest).text}?"
        if plain := base_form(verb.text):
            do = "Do" if plain == verb.text else "Does"
            return f"{do} {(subject + parse(plain) + rest).text}?"
    return f"Is it true that {phrase.text}?"
