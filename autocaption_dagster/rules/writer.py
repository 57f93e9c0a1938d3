"""Writes key points up as a caption: the main thing, then the setting, then the camera.

It selects among the points and joins them, and adds nothing to what they say. A small model has
many names for one thing, so other things come last, and only if there is room.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autocaption_dagster.protocols import Category
from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.categoriser import category
from autocaption_dagster.rules.extractor import is_nameable, things_in
from autocaption_dagster.rules.grammar import NP, Phrase, parse
from autocaption_dagster.rules.names import stands_in_for
from autocaption_dagster.rules.rewrites import COLOUR

_LONGEST = 24  # Words in a sentence.
_MOST_LISTED = 3
_TAIL = f"(?:(?:with|in) {NP} (?:A {NP})?)"  # Of a subject. It is often false, so it is left out.
_TRAVEL = "(?:moves (?:from|towards) | (?:enters|leaves) the frame) .*"
_STAGES = ("enters", "moves", "leaves")


@dataclass(frozen=True)
class _Fact:
    subject: Phrase
    predicate: Phrase  # Empty if the fact is only that its subject is there.
    category: Category


def write_up(facts: Sequence[str], sentences: int | None = None) -> str:
    """`facts` come with the surest first."""
    read = [fact for text in dict.fromkeys(facts) for fact in _read(text)]
    setting = [fact for fact in read if fact.category == "environment"]
    camera = [fact for fact in read if fact.category == "camera"]
    things = [fact for fact in read if fact not in setting + camera and is_nameable(fact.subject)]
    said = set[str]()
    if things or setting:  # Beside those, "one continuous shot" is not worth a sentence.
        camera = [fact for fact in camera if not fact.predicate.find("continuous")]
    parts = [[*_main_thing(things, said)], [*_setting(setting, said)], [*_camera(camera, said)]]
    # Each part has its first sentence before any has its second.
    turns = sorted((turn, n) for n, part in enumerate(parts) for turn in range(len(part)))
    parts.append([*_others([fact for fact in things if fact.predicate], said)])
    turns += [(turn, len(parts) - 1) for turn in range(len(parts[-1]))]
    kept = sorted(turns[:sentences], key=lambda place: place[::-1])
    return " ".join(_sentence(parts[n][turn]) for turn, n in kept) or " ".join(facts[:1])


def continuation(opening: Sequence[str], facts: Sequence[str]) -> list[str]:
    """Sentences to follow a caption: what travels, things that it lacks, the camera, details."""
    said = set(re.findall(r"[\w-]+", " ".join(opening).lower()))
    read = [fact for text in dict.fromkeys(facts) for fact in _read(text) if _says_much(fact)]
    named = [thing for text in opening for thing in things_in(text)]
    travel = [fact for fact in read if _travelling(fact)]
    camera = [fact for fact in read if fact.category == "camera"]
    things = [fact for fact in read if fact not in camera + travel]
    subjects = {(t.kind_of_thing, t.be): t for text in opening for t in things_in(text)[:1]}
    about = _travels(travel, named)
    travelling = len(about)
    said.update(*(_words(fact.subject) for fact in travel))
    for fact in sorted(things, key=lambda fact: fact.category != "action"):
        subject = subjects.get((fact.subject.kind_of_thing, fact.subject.be))
        if subject and not _has_rival(subject, named):
            about[f"the {subject.noun}"].append(fact.predicate)
    told = [_told(name, predicates, said) for name, predicates in about.items()]
    setting = [fact for fact in things if fact.category == "environment" and fact.predicate]
    also = _also([fact.subject for fact in things], said)
    more = [*told[:travelling], also, *_camera(camera, said), *told[travelling:]]
    more += _others(setting, said)
    return [_sentence(text) for text in more if text]


def is_travel(point: str) -> bool:
    return any(map(_travelling, _read(point)))


def _travelling(fact: _Fact) -> bool:
    return fact.category != "camera" and bool(fact.predicate.match(_TRAVEL))


def without_strangers(facts: Sequence[str], opening: Sequence[str]) -> list[str]:
    """Leaves out where a thing goes, unless the opening clearly has that thing."""
    named = [thing for text in opening for thing in things_in(text)]
    travel = {text: fact for text in facts for fact in _read(text) if _travelling(fact)}
    known = [*travel.values()]
    return [text for text in facts if text not in travel or _known_as(travel[text], known, named)]


def _travels(facts: list[_Fact], named: list[Phrase]) -> defaultdict[str, list[Phrase]]:
    ways = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: _STAGES.index(fact.predicate.words[0].lower())):
        ways[_known_as(fact, facts, named) or fact.subject.text].append(fact.predicate)
    return ways


def _known_as(fact: _Fact, travel: list[_Fact], named: list[Phrase]) -> str | None:
    """The name that the caption has for what travels, if that is clear."""
    travellers = [other.subject for other in travel]
    same = next((thing for thing in named if _may_be(thing, fact.subject)), None)
    if not same or _has_rival(same, named):
        return None
    unclear = _has_rival(same, travellers) or _has_rival(fact.subject, travellers)
    return None if unclear else f"the {same.noun}"


def _may_be(thing: Phrase, other: Phrase) -> bool:
    anyone = stands_in_for(thing, other) or stands_in_for(other, thing)
    return thing.be == other.be and (anyone or thing.kind_of_thing == other.kind_of_thing)


def _has_rival(thing: Phrase, named: list[Phrase]) -> bool:
    """Whether "the man" or "the car" could mean another of those that are named."""
    alike = {other.text for other in named if _may_be(thing, other) and not other.match("the .*")}
    several = (other for other in named if other.be == "are" and other.among(w.PEOPLE))
    return len(alike) > 1 or (thing.head == "person" and any(several))


def _says_much(fact: _Fact) -> bool:
    """Not so for "has a round shape", "is one continuous shot" or "the field has grass"."""
    predicate = fact.predicate
    if fact.category == "camera":
        return not predicate.find("continuous")
    if fact.subject.among(w.SCENERY) and predicate.match("(?:has|have) .*"):
        return False
    empty = predicate.among(w.UNNAMED) or not w.EMPTY.isdisjoint(predicate.words)
    return bool(predicate.match(_TRAVEL)) or not empty


def _also(things: list[Phrase], said: set[str]) -> str | None:
    """A thing is new only if its colour is too. Any other may be a known one by another name."""
    new: list[Phrase] = []
    for thing in filter(is_nameable, things):
        coloured = thing.match(f"(?!the) .* {COLOUR} .*")
        if coloured and _words(thing).isdisjoint(said) and len(new) < _MOST_LISTED:
            new.append(thing)
            said |= _words(thing)
    if not new:
        return None
    *earlier, last = (thing.text for thing in new)
    listed = f"{', '.join(earlier)} and {last}" if earlier else last
    return f"there {new[0].be} also {listed}"


def _read(text: str) -> Iterator[_Fact]:
    phrase, kind = parse(text.rstrip(".")), category(text)
    if found := phrase.match(f"X B ({NP}) (?:with ({NP}))?"):
        yield _Fact(found[1], Phrase(), kind)
        if found[2]:
            yield _Fact(found[1], parse("has" if found[1].be == "is" else "have") + found[2], kind)
    elif found := phrase.match(f"({NP} (?:A {NP})?) {_TAIL}? (R* [BV] [^C]*)"):
        yield _Fact(found[1], found[2], kind)


def _main_thing(facts: list[_Fact], said: set[str]) -> Iterator[str]:
    """What does most, or else what most is said of: first what it does, and then how it looks."""
    weights = Counter[str]()
    for fact in facts:
        weights[fact.subject.noun] += 3 if fact.category == "action" else 1
    for main, _ in weights.most_common(1):
        about = [fact for fact in facts if fact.subject.noun == main]
        names = [fact.subject for fact in about if not fact.subject.match("the .*")]
        name = next((name for name in names if name.find("J")), (names or [about[0].subject])[0])
        said |= _words(name)
        about.sort(key=lambda fact: fact.category != "action")
        doing = [fact.predicate for fact in about if fact.category != "appearance"]
        travel = [predicate for predicate in doing if predicate.match(_TRAVEL)]
        deeds = [predicate for predicate in doing if predicate and predicate not in travel]
        looks = [fact.predicate for fact in about if fact.category == "appearance"]
        if first := _told(name.text, deeds[:1] + travel, said):
            yield first
            name = name if name.find("A") else parse(f"the {main}")
        elif not name.find("[JA]"):  # "A dog is brown" would be about any dog.
            name = parse(f"the {main}")
        if second := _told(name.text, looks, said):
            yield second
        elif not first:
            yield f"there {name.be} {(names or [name])[0].text}"


def _setting(facts: list[_Fact], said: set[str]) -> Iterator[str]:
    """The place, and then each part of it of which more is known than its name."""
    scene = [fact for fact in facts if fact.subject.match("the scene")]
    places = [fact.predicate for fact in scene if fact.predicate.find("P (?:a|an)")]
    for place in places[:1]:
        if told := _told("the scene", [place], said):
            yield told
    yield from _others([fact for fact in facts if fact.predicate or fact.subject.find("J")], said)
    for fact in scene:
        if told := _told("the scene", [fact.predicate], said):
            yield told


def _others(facts: list[_Fact], said: set[str]) -> Iterator[str]:
    for fact in facts:
        words = _words(fact.subject + fact.predicate)
        if words.isdisjoint(said) and not fact.subject.among(w.UNNAMED):
            said |= words
            yield _statement(fact)


def _statement(fact: _Fact) -> str:
    subject, predicate = fact.subject, fact.predicate
    if not predicate:
        return f"there {subject.be} {subject.text}"
    if had := not subject.match("the .*") and predicate.match("(?:has|have) (.*)"):
        return f"there {subject.be} {subject.text} with {had[1].text}"
    return (subject + predicate).text


def _camera(facts: list[_Fact], said: set[str]) -> Iterator[str]:
    for subject in ("the camera", "the shot", "the video"):
        moves = [fact.predicate for fact in facts if fact.subject.match(subject)]
        if told := _told(subject, moves, said):
            yield told


def _told(subject: str, predicates: list[Phrase], said: set[str]) -> str | None:
    """The subject with up to two predicates that repeat nothing. Their words join `said`."""
    kept: list[str] = []
    for predicate in predicates:
        words = _words(predicate)
        fits = len(" ".join([subject, *kept, predicate.text]).split()) < _LONGEST
        new = predicate.match(_TRAVEL) or (words and words.isdisjoint(said))
        if new and fits and len(kept) < 2:
            again = kept and kept[0].split()[0] == predicate.words[0]  # "has a tail and a beak"
            kept.append((predicate[1:] if again else predicate).text)
            said |= words
    return f"{subject} {' and '.join(kept)}" if kept else None


def _words(phrase: Phrase) -> set[str]:
    return {word.text.lower() for word in phrase.find("[JNVGER]")} - {"has", "have"}


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
