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
    found = phrase.match("([DJNIX] [^BVMZKWCQ]*) ([BVM] [^ZWKQ]*) ((?:[WKQ] [^Z]*)?)")
    if found:
        _, subject, predicate, subordinate = found
        verb = predicate[:1].text
        if predicate.match("(?:[BM] | (?:has|have) E (?![JN])) [^BVM]*"):
            return f"{verb.capitalize()} {(subject + predicate[1:] + subordinate).text}?"
        if plain := _in_the_plain_form(predicate):
            do = "Do" if plain[:1].text == verb else "Does"
            return f"{do} {(subject + plain + subordinate).text}?"
    return f"Is it true that {phrase.text}?"


def _in_the_plain_form(predicate: Phrase) -> Phrase | None:
    """Gives "sit up and bark" for "sits up and barks"."""
    if not predicate.match("V [^BVM]* (?:[CA] R* V [^BVM]*)*"):
        return None
    tagged = zip(predicate.words, predicate.tags, strict=True)
    words = tuple((base_form(word) or "") if tag == "V" else word for word, tag in tagged)
    return Phrase(words, predicate.tags) if all(words) else None
