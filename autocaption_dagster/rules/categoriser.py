"""The filter and the categoriser: is a key point worth keeping, and what is it about?"""

import re
from collections.abc import Sequence

from autocaption_dagster.protocols import Category, Label
from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import Phrase, phrases, shape

_MOST_WORDS = 14
_CAMERA = re.compile(r"^the (camera|shot|view|perspective)\b|\b(filmed|close-up|angle)\b", re.I)
_SETTING = re.compile(r"^the (scene|setting|environment)\b|\b(indoors|outdoors|daytime)\b", re.I)
_LOOKS = re.compile(r"\b(has|have|wearing|wears|covered|decorated|painted|made of)\b", re.I)
_AT_REST = re.compile(r"\b(is|are) \w+(ed|lit|set)\b", re.I)
# Verbs that need no object.
_COMPLETE = re.compile(
    r"\b(mov|walk|run|stand|sit|l[iy]|jump|fl[iy]|swim|flow|fall|ris|smil|talk|speak|danc|sleep|"
    r"rest|play|eat|spin|rotat|turn|roll|glow|shin|bloom|driv|crouch|bend|stretch|wav|sway|gestur|"
    r"look|clap|nod|wind|zoom|pan|tilt|shak)\w?(e?s?|ing)( (up|down|around|in|out))?\W*$"
)
_SAYS_NOTHING = re.compile(
    r"-(like|looking)\b|\b(feature|display|show|include|capture|depict)(s|ing)\b|"
    r"^The lighting is (?!bright|dim|dark|warm|artificial|fluorescent)|"
    r" (by light|is made|is looking|has hands|has a head|has a face)\.$"
)
_CAMERA_WORK = re.compile(
    r"\b(still|static|stationary|steady|fixed|mov\w+|pan\w*|tilt\w*|zoom\w*|follow\w*|track\w*|"
    r"shak\w+|circl\w+|rotat\w+|close-up|wide|medium|aerial|angle|above|below|level|overhead|"
    r"up|down|behind|side|front)\b",
    re.I,
)


class RuleCategoriser:
    async def label(self, points: Sequence[str]) -> list[Label]:
        return [Label(category(point), fault(point)) for point in points]


def category(point: str) -> Category:
    parts = phrases(point)
    kinds = shape(parts)
    subject = next((part for part in parts if part.kind == "T"), None)
    if _CAMERA.search(point):
        return "camera"
    if _SETTING.search(point) or (subject and subject.among(w.SCENERY)):
        return "environment"
    if _LOOKS.search(point) or kinds.endswith(("BQ", "BE")):
        return "appearance"
    if re.search("BR?G|V", kinds) and not _AT_REST.search(point):
        return "action"
    return "object"


def fault(point: str) -> str | None:
    """Why the point does not belong in a benchmark, however true it is."""
    parts = phrases(point)
    kinds, words = shape(parts), [word for part in parts for word in part.words]
    if w.OPINIONS & set(words):
        return "subjective"
    # Small models misread print, and accept any misreading of it.
    if re.search("\"|\\w'(?!s)|\\s'", point):
        return "quotes text"
    if w.HEDGES & set(words):
        return "a guess"
    if not re.match("XBT|T(PT)?[BV]", kinds) or words[0] in w.PRONOUNS or "I" in kinds:
        return "not self-contained"
    if kinds[-1] in "VGP" and not _COMPLETE.search(point):
        return "not self-contained"
    if len(words) > _MOST_WORDS or re.search("[,?]", kinds):
        return "not a single fact"
    return "too vague" if _is_vague(point, parts) else None


def _is_vague(point: str, parts: list[Phrase]) -> bool:
    if _CAMERA.search(point):
        return not _CAMERA_WORK.search(point)
    things, end = [part for part in parts if part.kind == "T"], parts[-1]
    subject, states = things[0], {part.text for part in parts if part.kind == "E"}
    backdrop = subject.among(w.EVER_PRESENT)
    signs = [
        subject.among(w.GENERIC | w.FRAMING) and not _SETTING.search(point),
        any(t.among(w.ABSTRACT) or w.ABSTRACT_ENDING.search(t.last_noun) for t in things),
        end.among(w.GENERIC) and set(end.adjectives) <= w.EMPTY_ADJECTIVES,
        end.kind == "Q" and w.VISIBLE.isdisjoint(re.findall(r"\w+", end.text)),
        not states <= w.VISIBLE_STATES,
        # The light does nothing, a place goes nowhere, and clothes do what their wearer does.
        "G" in shape(parts) and (backdrop or subject.among(w.PLACES | w.CLOTHES)),
        backdrop and "covered" in states and end.among(w.EVER_PRESENT | w.GENERIC),
        _SAYS_NOTHING.search(point),
    ]
    return any(signs)
