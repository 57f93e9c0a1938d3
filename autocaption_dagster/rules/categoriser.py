"""The filter and the categoriser: is a key point worth keeping, and what is it about?"""

import re
from collections.abc import Sequence

from autocaption_dagster.protocols import Category, Label
from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.extractor import is_nameable
from autocaption_dagster.rules.grammar import NOUN_PHRASE, Phrase, parse

_MOST_WORDS = 16
_CAMERA = re.compile(
    r"^the (camera|shot|view|perspective)\b|\b(filmed|close-up|angle|(\w+ous|single|wide) shot)\b|"
    r"^the (video|scene) (\w+ )?(cuts|transitions|switches|shifts|zooms|pans)\b|^there .* cuts?$"
)
_CAMERA_WORK = re.compile(
    r"\b(still|stat|stead|fixed|stay|hold|keep|mov|pan|tilt|zoom|follow|track|shak|circl|rotat|cut|"
    r"close-up|wide|medium|aerial|angle|above|below|level|overhead|up|down|behind|side|front|"
    r"continuous|single|transition|switch|shift|travel|turn|pull|push|ris)"
)
_SETTING = re.compile(r"^the (scene|setting|video) (is|takes)\b|\b(indoors|outdoors|daytime)\b")
_LOOKS = re.compile(r"\b(has|have|wear\w*|dressed|covered|decorated|painted|made of)\b")
_AT_REST = re.compile(r"(stand|sit|lie|lying|hang|rest|fill|surround|contain)(s|t?ing)?")
_GUESS = re.compile(r"\b(appear(s|ed|ing)? (to|that)|as if|as though|looks? like|or)\b")
_COMMENT = re.compile(r"\b(creat|add|giv|provid|enhanc|emphasiz|highlight|contribut)(e?s|ing)\b")


class RuleCategoriser:
    async def label(self, points: Sequence[str]) -> list[Label]:
        return [Label(category(point), fault(point)) for point in points]


def category(point: str) -> Category:
    phrase = parse(point)
    verbs = [found.words[-1] for found in phrase.find("V|BR*G")]
    if _CAMERA.search(phrase.text):
        return "camera"
    if _SETTING.search(phrase.text) or phrase.among(w.SCENERY):
        return "environment"
    if verbs and not _LOOKS.match(verbs[0]):
        return "object" if _AT_REST.fullmatch(verbs[0]) and not phrase.among(w.PEOPLE) else "action"
    return "appearance" if _LOOKS.search(phrase.text) or phrase.split("(.*BR*[JjE]+)") else "object"


def fault(point: str) -> str | None:
    """Why the point does not belong in a benchmark, however true it is."""
    phrase = parse(point)
    if w.HEDGES & set(phrase.words) or _GUESS.search(phrase.text):
        return "a guess"
    if w.OPINIONS & set(phrase.words):
        return "subjective"
    # Small models misread print, and accept any misreading of it.
    if re.search(r"""["“]|(?<!\w)['‘]\w""", point):
        return "quotes text"
    if len(phrase) > _MOST_WORDS or re.search("[BV].*[,&WK].*[BV]", phrase.tags):
        return "not a single fact"
    if not _stands_alone(phrase):
        return "not self-contained"
    return "too vague" if _is_vague(phrase) else None


def _stands_alone(phrase: Phrase) -> bool:
    if not phrase.split("([DJNSX!][^?]*[BVM!][^?]*)"):
        return False
    unfinished = re.search(r"\b(is|are|has|have|an?|the|of|with|and|wearing|holding)$", phrase.text)
    # A pronoun is clear in "a table with a cup on it", and not in "a man lifts it".
    pronoun = re.search(r"^(his|her|its|their|this|these)\b|\b(he|she|they)\b", phrase.text)
    unclear = (
        re.search("(?<!P)I|^[^N]*N+[^N]*[VG]R*PI", phrase.tags) and "each other" not in phrase.words
    )
    return not (unfinished or pronoun or unclear)


def _is_vague(phrase: Phrase) -> bool:
    if _CAMERA.search(phrase.text):
        return not _CAMERA_WORK.search(phrase.text)
    things = phrase.find(NOUN_PHRASE)
    coloured = bool(w.COLOURS & set(phrase.words))
    if not things or (
        things[0].among(w.UNNAMED) and not (coloured or _SETTING.search(phrase.text))
    ):
        return True
    if _COMMENT.search(phrase.text) and not is_nameable(things[-1]):
        return True
    # What is left once the subject, the little words and the empty ones are gone.
    said = phrase if phrase.tags[0] == "X" else phrase[phrase.tags.find("B") + 1 :]
    empty = w.EMPTY | w.UNNAMED - {"day", "night", "left", "right"} | {"background"}
    return all(word.text in empty or word.among(empty) for word in said.find("[JNVGER]"))
