"""The questioner: turns a key point into the yes/no questions that must all hold."""

from collections.abc import Sequence

from autocaption_dagster.rules.extractor import taken_for_granted, there_is
from autocaption_dagster.rules.grammar import base_form, is_past, parse


class RuleQuestioner:
    async def questions(self, points: Sequence[str]) -> list[list[str]]:
        return [questions(point) for point in points]


def questions(point: str) -> list[str]:
    """Asked whether a cage is wooden, a verifier takes the cage for granted: so ask for it too."""
    statements = [*map(there_is, taken_for_granted(parse(point))), point]
    return list(dict.fromkeys(map(_question, statements)))


def _question(statement: str) -> str:
    phrase = parse(statement)
    # "Is there no dog?" may be answered "no" either way, so a negation is never inverted.
    if clause := phrase.split("([DJNIX][^BVM!KW,?]*?)(R*)([BVM])([^BVM!]*)"):
        subject, adverb, verb, rest = clause
        perfect = verb.text in ("has", "have") and rest.split("(E(?![JN]).*)")
        if verb.tags != "V" or perfect:
            return f"{verb.text.capitalize()} {(subject + adverb + rest).text}?"
        if not is_past(verb.text) and (plain := base_form(verb.text)):
            do = "Do" if plain == verb.text else "Does"
            return f"{do} {(subject + adverb + parse(plain) + rest).text}?"
    return f"Is it true that {phrase.text}?"
