"""Whether one key point says all that another does, as far as their words show it."""

from functools import lru_cache

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.extractor import asserted_things
from autocaption_dagster.rules.grammar import NP, Phrase, parse
from autocaption_dagster.rules.names import renamed, stands_in_for

_NAMES = w.MEN | w.WOMEN
_CLAUSE = f"({NP}) ((?:[PGE] [^BVM]*)?) ([BV] .*)"


def entails(point: str, other: str) -> bool:
    """As "A tall man is walking in a park." does "There is a man." and "A person is walking."."""
    premise, claim = parse(point), parse(other)
    if premise.find("[ZYQ]"):  # A negation, a hedge or an "or" may take back any part.
        return False
    if any(renamed(other, name) == point for name in _NAMES.intersection(premise.words)):
        return True
    things = _things(premise)
    if found := claim.match(f"X B ({NP})"):
        return any(_is_a(thing, found[1]) for thing in things)
    if (found := claim.match("the (N+) B (J)")) and any(
        _is_a(thing, found[2] + found[1]) for thing in things
    ):
        return True
    whole, part = premise.match(_CLAUSE), claim.match(_CLAUSE)
    if not (whole and part) or part[2].words not in ((), whole[2].words):
        return False
    said, rest = whole[3][: len(part[3])], whole[3][len(part[3]) :]
    # "Is holding a dog" does not begin "is holding a dog bowl".
    ends_there = not rest or bool(rest.match("(?!O) [PCAW] .*"))
    return _is_a(whole[1], part[1]) and said.words == part[3].words and ends_there


@lru_cache(maxsize=1024)  # Each of a video's points meets every other.
def _things(premise: Phrase) -> list[Phrase]:
    return [thing for before, thing in asserted_things(premise) if "O" not in before.tags]


def _is_a(thing: Phrase, name: Phrase) -> bool:
    """Whether `name` fits the thing, with no word that the thing's own name lacks."""
    if thing.be != name.be or thing.find("[OS]") or name.find("[OS]"):
        return thing.words == name.words
    extra = set(name.words) - set(thing.words) - {"a", "an", "the", name.head}
    return (stands_in_for(name, thing) or thing.head == name.head) and not extra
