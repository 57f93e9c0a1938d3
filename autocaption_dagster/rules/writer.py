"""The extractor in reverse: single facts, written up as one caption."""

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
    listing = [f"The video shows {_listed([*map(str, things.values())])}"] if things else []
    rest = [opening + _listed(predicates) for opening, predicates in said.items()]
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


def _listed(items: list[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])}, and {items[-1]}"
