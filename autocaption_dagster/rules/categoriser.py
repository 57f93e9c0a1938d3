"""The filter and the categoriser: is a key point worth keeping, and what is it about?"""

import re
from collections.abc import Sequence
from functools import lru_cache

from autocaption_dagster.protocols import Category, Label
from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import NP, PERSON, Phrase, any_of, parse

_MOST_WORDS = 16
_CAMERA = (
    "^the (?:camera|shot|view|perspective) | filmed | close-up | angle | J shot | ^X .* cuts $ | "
    "^the (?:video|scene) B? R? (?:cut~|transition~|switch~|shift~|zoom~|pan~)"
)
_CAMERA_WORK = (
    "still|stat~|stead~|fixed|stay~|hold~|keep~|mov~|pan~|tilt~|zoom~|follow~|track~|shak~|circl~|"
    "pull~|rotat~|cut~|transition~|switch~|shift~|travel~|turn~|continuous|single|close-up|wide|medium|"
    "aerial|angle|above|below|level|overhead|up|down|behind|side|front|frames|focus~"
)
_SETTING = "^the (?:scene|setting|video) (?:B | takes) | indoors | outdoors | daytime"
_LOOKS = f"""has|have|wear~|dressed|covered|decorated|painted|made O | B R* [JLE]+ $
    | ^X B (?:{NP} with | D* [JL]* {any_of(w.COLOURS)} [JL]* N+ $)"""
# Verbs that tell how things are, and not what happens.
_STATE = """(?=[VG]) (?:featur~|includ~|contain~|consist~|shows|depicts|display~|surround~|cover~
    |mark~|reflect~|extend~|lean~|glow~|shin~|form~|occup~|dominat~|overlook~
    |(?:stand~|sit~|lie|lies|lying|hang~|rest~) (?!up|down))"""
_UNFINISHED = "(?:[BDOA] | has | have | with | wearing | holding) $"
# A pronoun is clear in "a table with a cup on it", and not in "a man lifts it".
_UNCLEAR = f"""^(?:his|her|its|their|this|these|another) | (?:^ | [^P]) (?:he|she|it|they|him|them)
    | ^[^BV]+ B? [VGE] R* P (?:it|him|her|them) $ | ^X B (?:{NP} P)? (?:his|her|its|their)
    | ^D* J* {PERSON} (?!.* with) .* P it $ | ^the scene [^N]* (?:his|her|its|their)
    | the main subject"""
# A clause that was taken for a thing: "There is a tree with a pointed top stands in a field."
_GARBLED = "^X B .* (?:a|an) [JL]* N* (?!series|species|canvas|pants) (?=~s) N P"


class RuleCategoriser:
    async def label(self, points: Sequence[str]) -> list[Label]:
        return [Label(category(point), fault(point)) for point in points]


@lru_cache(maxsize=4096)  # The writer sorts the same facts for each draft.
def category(point: str) -> Category:
    phrase = parse(point)
    if phrase.find(_CAMERA):
        return "camera"
    if phrase.find(_SETTING) or phrase.among(w.SCENERY):
        return "environment"
    if phrase.match("[^BV]* (?:B R* (?=G) | (?=V)) (?!has|have|wear~) .+"):
        return "object" if phrase.match(f"[^BV]* B? R* {_STATE} .*") else "action"
    return "appearance" if phrase.find(_LOOKS) else "object"


def fault(point: str) -> str | None:
    """Why the point does not belong in a benchmark, however true it is."""
    phrase = parse(point)
    if phrase.find(f"{any_of(w.HEDGES)} | if | resembl~ | ^[^Z]* Y"):
        return "a guess"
    if w.OPINIONS & set(phrase.words):
        return "subjective"
    if re.search(r"""["“]|(?<!\w)'\w""", point):  # Small models accept any misreading of print.
        return "quotes text"
    if category(point) == "appearance" and sum(word in w.COLOURS for word in phrase.words) > 1:
        return "several colours"  # They accept these if any one of them is right.
    if len(point.split()) > _MOST_WORDS or phrase.find("[BV] .* [CAWK] .* [BV]"):
        return "not a single fact"
    is_a_clause = phrase.match("[DJNSXIZ] [^Q]* [BVMZ] [^Q]*")
    if not is_a_clause or phrase.find(f"{_UNFINISHED} | {_UNCLEAR} | {_GARBLED}"):
        return "not self-contained"
    return "too vague" if _is_vague(phrase) else None


def only_names(point: str) -> bool:
    """As "There is a man." does, with nothing to tell this one from any other."""
    return bool(parse(point.rstrip(".")).match("X B D* N+"))


def _is_vague(phrase: Phrase) -> bool:
    if phrase.find(_CAMERA):
        return not phrase.find(_CAMERA_WORK)
    directed = "(?:V | B G) .* (?:left|right|up|down)"
    described = phrase.find(f"{any_of(w.COLOURS)} | {_SETTING} | ^D J+ N V . | {directed}")
    things = phrase.find(NP)
    if phrase.find("(?:scene|video|story) unfolds | ensur~"):
        return True
    if phrase.among(w.UNNAMED) and not described:
        return True
    if phrase.match("X B D .") and parse(phrase.words[-1]).match("(?!orange) J"):
        return True  # "There is a long."
    same = phrase.match(f"(the N+) (?:B | has) ({NP} | J)")
    if same and same[1].head == same[2].words[-1]:
        return True  # "The tree is a tall tree."
    if phrase.match(f"X B {NP} | the N O the things .*") and phrase.among(w.SHADES | w.BODY):
        return True  # It does not say whose colour, or whose tail.
    if phrase.find(w.COMMENTING) and things and things[-1].among(w.UNNAMED | w.EVER_PRESENT):
        return True
    # A place in the picture says something; "is large" and "there is a background" do not.
    places = {"left", "right", "top", "bottom", "center", "middle", "foreground", "distance"}
    empty = w.EMPTY | (w.UNNAMED - places) | (w.EVER_PRESENT if phrase.tags[0] == "X" else set())
    [*_, predicate] = phrase.match("(?:[^BV]* (?:B | has | have))? (.*)")
    said = predicate.find("[JNVGER] | P $")
    return all(word.text in empty or word.among(empty) for word in said)
