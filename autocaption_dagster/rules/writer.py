"""The extractor in reverse: single facts, written up as one caption."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.extractor import is_nameable
from autocaption_dagster.rules.grammar import Phrase, phrases, shape


@dataclass
class _Thing:
    phrase: Phrase
    qualities: list[str] = field(default_factory=list)
    colour: str = ""
    place: str = ""

    @property
    def bare(self) -> bool:
        """Nothing is said of it but its name."""
        return not (self.phrase.count or self.qualities or self.colour or self.place)

    def __str__(self) -> str:
        parts = self.phrase.count, *self.qualities, self.colour, self.phrase.noun, self.place
        return self.phrase.indefinite(" ".join(filter(None, parts)))


def write_up(facts: Sequence[str]) -> str:
    """First the things, each with its looks and place, and then what else is said of each."""
    things: dict[str, _Thing] = {}
    said: dict[str, list[str]] = defaultdict(list)
    for fact in dict.fromkeys(facts):
        parts, sentence = phrases(fact), fact.removesuffix(".")
        if not _absorb(parts, things):
            subject = f"{parts[0].text.capitalize()} " if shape(parts)[:2] in ("TB", "TV") else ""
            opening = subject if subject and sentence.startswith(subject) else sentence
            said[opening].append(sentence.removeprefix(opening))
    named = _distinct([*things.values()])
    listing = [f"The video shows {_listed(named)}"] if named else []
    rest = [opening + _joined(predicates) for opening, predicates in said.items()]
    return " ".join(f"{sentence}." for sentence in listing + rest)


def _absorb(parts: list[Phrase], things: dict[str, _Thing]) -> bool:
    """Adds a fact to the list of things, if it can be said there."""
    kinds = shape(parts)
    if kinds not in ("XBT", "XBTPT", "TBQ"):
        return False
    named = parts[kinds.index("T")]
    if not is_nameable(named) or named.adjectives:
        return False
    thing = things.setdefault(named.noun, _Thing(named))
    if kinds == "XBT":
        thing.phrase = named if named.count else thing.phrase
    elif kinds == "XBTPT" and not thing.place:
        thing.place = f"{parts[3].text} {parts[4].text}"
    elif kinds == "TBQ" and w.COLOURS.isdisjoint(parts[2].words):
        thing.qualities.append(parts[2].text)
    elif kinds == "TBQ" and not thing.colour:
        thing.colour = parts[2].text
    else:
        return False
    return True


def _distinct(things: list[_Thing]) -> list[str]:
    """Leaves out "a bottle" beside "two blue bottles", and "a branch" beside "a tree branch"."""
    fullest: dict[str, _Thing] = {}
    for thing in sorted(things, key=lambda thing: (thing.bare, -len(thing.phrase.noun.split()))):
        fullest.setdefault(thing.phrase.kind_of_thing, thing)
    return [str(t) for t in things if not t.bare or fullest[t.phrase.kind_of_thing] is t]


def _joined(predicates: list[str]) -> str:
    """Says "is" and "has" once: "has a beak and orange feet"."""
    by_verb: dict[str, list[str]] = defaultdict(list)
    for predicate in predicates:
        verb = match[0] if (match := re.match("(is|are|has|have) ", predicate)) else predicate
        by_verb[verb].append(predicate.removeprefix(verb))
    return ", and ".join(verb + _listed(rest) for verb, rest in by_verb.items())


def _listed(items: list[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])}, and {items[-1]}"
