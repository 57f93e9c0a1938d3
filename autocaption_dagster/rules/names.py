"""What a writer calls someone without saying who, and the name that may take its place."""

import re
from collections import Counter
from collections.abc import Sequence

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.extractor import things_in
from autocaption_dagster.rules.grammar import PERSON, Phrase, parse

_SEVERAL = f"""people | men | women | children | persons | individuals | group | crowd | couple
    | (?:another | other | second | one) J* {PERSON}"""
_ANYONE = re.compile(r"(?<![\w-])person(?![\w-])")


def stands_in_for(name: Phrase, thing: Phrase) -> bool:
    """Whether `name` is "a person", and the thing is plainly one."""
    return name.head == "person" and thing.among(w.PEOPLE - {"character"})


def only_name(points: Sequence[str]) -> str | None:
    """The commonest word for the one man or woman of whom the points speak."""
    heads = Counter(thing.head for point in points for thing in things_in(point))
    men, women = heads.keys() & w.MEN, heads.keys() & w.WOMEN
    grown, young = heads.keys() & {"man", "woman"}, heads.keys() & {"boy", "girl", "child", "baby"}
    if bool(men) == bool(women) or (grown and young):
        return None
    if any(parse(point).find(_SEVERAL) for point in points):
        return None
    return max(sorted(men | women), key=heads.__getitem__)


def renamed(point: str, name: str) -> str:
    """Gives "A man's hat is red." for "A person's hat is red.", and leaves "their hat" alone."""
    if len(_ANYONE.findall(point)) != 1 or parse(point).find(f"{name} | they | them | their"):
        return point
    return _ANYONE.sub(name, point)
