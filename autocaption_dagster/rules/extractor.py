"""The extractor: cuts a description into the writer's own clauses, each with its subject.

A verifier passes a long sentence on its true half, and one false adjective fails a whole clause. So
each clause is followed by the smaller facts that it plainly asserts.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import NP, PERSON, PLURAL, Phrase, parse, sentences
from autocaption_dagster.rules.rewrites import ASIDES, COLOUR, CUTS, HAS, TRIMS

_UNNAMED = w.UNNAMED | w.EVER_PRESENT | w.BODY | w.COLOURS - {"orange"}
_PLACED = "(?:on|onto|under|behind|beside|near|next_to|in_front_of|against|holds|holding)"
_UNREAL = "(?:[ZYUQ] | that | for | like | resembl~ | want~ | need~ | imagin~)"
_RELATIVE = "(?:his|her|its|their|both|one|other|any|last|first|second|third)"  # To another thing.
_THING = f"(?!.? {_RELATIVE}) (?=[DJ] | N* {PLURAL}) ({NP})"
_UNREADABLE = re.compile(r"[?(:]|(?<!as )\b(?:if|unless)\b", re.I)


class RuleExtractor:
    async def extract(self, texts: Sequence[str]) -> list[list[str]]:
        return [key_points(text) for text in texts]

    async def facts(self, text: str) -> list[str]:
        return single_facts(text)

    async def events(self, text: str, most: int) -> list[str]:
        """Its sentences. Past `most`, neighbours are joined, so that none escapes the judge."""
        found = sentences(text)
        count = min(len(found), most)
        starts = [len(found) * place // count for place in range(count)]
        return [" ".join(found[start:end]) for start, end in pairwise([*starts, len(found)])]


def key_points(text: str) -> list[str]:
    return list(dict.fromkeys(point for _, points in by_sentence(text) for point in points))


def single_facts(text: str) -> list[str]:
    """Its key points, and each thing and quality in them, so that half a clause earns something."""
    facts = key_points(text)
    for statement in [parse(point) for point in facts]:
        # One "perhaps" must not make many claims count as one.
        if guess := statement.match("(perhaps|maybe|possibly|probably|apparently) C? ([^Z]+)"):
            claims = single_facts(guess[2].text)
            facts += [f"{guess[1].text.title()} {parse(claim).text}." for claim in claims]
        for _, thing in _asserted_things(statement):
            if thing.tags[0] == "N":  # With no word to open it, it is often a verb.
                continue
            looks = [] if thing.find("[OS]") else thing.find("J")
            plain = [word.text for word in looks if word.text not in w.EMPTY | w.OPINIONS]
            facts += [thing.is_there, *(f"The {thing.noun} {thing.be} {word}." for word in plain)]
    return list(dict.fromkeys(facts))


def by_sentence(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each sentence with its statements. One that the rules cannot read is kept whole."""
    last = personal = Phrase()  # The last clause, and the last that named a person.
    for sentence in sentences(text):
        if _UNREADABLE.search(sentence):
            last, personal, facts = Phrase(), Phrase(), [_as_sentence(sentence)]
        else:
            facts = []
            for clause in _clauses(parse(sentence)):
                last = _resolved(clause, personal if clause.match("(?:he|she) .*") else last)
                personal = last if last.find(f"{PERSON} | he | she") else personal
                facts += _statements(last, sentence)
        yield sentence, list(dict.fromkeys(facts))


@lru_cache(maxsize=1024)  # The rounds of a trajectory repeat most of each other's sentences.
def _statements(clause: Phrase, sentence: str) -> tuple[str, ...]:
    whole = parse(sentence)
    return tuple(_as_sentence(sentence if fact == whole else fact.text) for fact in _facts(clause))


@lru_cache(maxsize=4096)  # Each detail action reads the whole tree again.
def things_in(text: str) -> tuple[Phrase, ...]:
    """The things that a text names and that one could point at."""
    things = (thing for sentence in sentences(text) for thing in parse(sentence).find(NP))
    return tuple(filter(is_nameable, things))


@lru_cache(maxsize=1024)
def is_nameable(thing: Phrase) -> bool:
    odd = re.search("[\"“'’]|^(pair|group)$", thing.noun) or re.search(
        r"\w{4}(?:ity|ness|ism)$", thing.head
    )
    # An adjective is taken for a noun where its own noun was not found: "a single furled bud".
    adjective = thing.head != "orange" and parse(thing.head).match("J")
    return bool(thing.head) and not (odd or adjective) and not thing.among(_UNNAMED)


def subject_of(sentence: str) -> str | None:
    """Gives "a man in a dark jacket" for "The man in a dark jacket is walking."."""
    phrase = parse(sentence)
    found = phrase.match(f"(({NP}) (?:[PGE] P? {NP} (?:A {NP})?)*) R* [BVM] .*")
    found = found or phrase.match(f"(?:X B)? (({NP}) (?:(?:with|in) {NP})?) .*")
    return _indefinite(found[1]).text if found and is_nameable(found[2]) else None


def taken_for_granted(statement: Phrase) -> Iterator[Phrase]:
    """That the subject is there, and each thing that has a colour or that another is placed by."""
    for before, thing in _asserted_things(statement):
        coloured = thing.find(COLOUR) and before.match(".* (?!has|have|with|wear~|in) [BVGP]")
        placed = before.match(f".* {_PLACED}") and not thing.match("the N+")
        if coloured or placed or before.match("(?:X B)?"):
            yield _without(_filled("there be 0", [thing]), w.OPINIONS)


def _asserted_things(statement: Phrase) -> Iterator[tuple[Phrase, Phrase]]:
    """Each thing that is there if the statement is true, with the words before it."""
    for at in range(len(statement)):
        before = statement[:at]
        found = statement[at:].match(f"{_THING} (?!J) (?:B Z G | [^CZY]* (?:C | $)) .*")
        if found and not before.find(_UNREAL) and is_nameable(found[1]):
            yield before, found[1]


@lru_cache(maxsize=1024)
def _clauses(phrase: Phrase) -> tuple[Phrase, ...]:
    for pattern, results in CUTS:
        if found := phrase.match(pattern):
            return tuple(part for result in results for part in _clauses(_filled(result, found)))
    return (phrase,)


def _filled(template: str, groups: list[Phrase]) -> Phrase:
    slots = template.split()
    parts = [groups[int(slot)] if slot.isdigit() else parse(slot) for slot in slots]
    at = slots.index("be") if "be" in slots else 0
    if at and slots[at - 1] == "there":
        parts[at : at + 2] = parse(parts[at + 1].find(NP)[0].be), _indefinite(parts[at + 1])
    elif at:
        parts[at] = parse(parts[0].be)
    return sum(parts, Phrase())


def _resolved(clause: Phrase, last: Phrase) -> Phrase:
    """A pronoun stands for a thing in the last clause, where only one can be meant."""
    if "I" not in clause.tags:
        return clause
    pronoun = clause.match("(?!it (?:B (?!G) | B rain~ | B snow~ | Z | V to)) (I) (R* [BVMZ] .*)")
    if pronoun and (found := last.match(f"(?:X B)? ({NP}) (?!A) ((?:[^ZI] | ~self)*)")):
        rivals = found[2].find(f"{PERSON} | [VG] {NP}")
        if [thing for thing in (found[1], *rivals) if _fits(pronoun[1].text, thing)] == [found[1]]:
            clause = _definite(found[1]) + pronoun[2]
    pronoun = clause.match(f"(({NP}) R* B? [VG] P?) (I) (.*)")
    found = last.match(f"({NP}) [RBVGEP]+ ({NP}) [PR]*")
    if pronoun and found and found[1].head == pronoun[2].head and _fits(pronoun[3].text, found[2]):
        return pronoun[1] + _definite(found[2]) + pronoun[4]
    return clause


def _fits(pronoun: str, thing: Phrase) -> bool:
    if thing.be == "are":
        return pronoun in ("they", "them")
    if not thing.among(w.PEOPLE):
        return pronoun == "it"
    other_sex = {"he": w.WOMEN, "him": w.WOMEN, "she": w.MEN, "her": w.MEN}
    return pronoun in other_sex and not thing.among(other_sex[pronoun])


def _facts(clause: Phrase) -> Iterator[Phrase]:
    yield clause if clause.find("Z") else _without(clause, w.OPINIONS)
    core = clause
    for pattern, [result] in TRIMS:
        core = _filled(result, found) if (found := core.match(pattern)) else core
    found = core.match(f"({NP}) (R* [BV] [^ZYUQCABV]*)")
    if found and (is_nameable(found[1]) or not clause.match(f"{NP} [PGE] .*")):
        doubtful = w.OPINIONS | w.COLOURS
        looks = found[2].match(f"(?:{HAS} | B dressed | B [DJN]) .*")
        yield _without(found[1], doubtful) + _without(found[2], w.OPINIONS if looks else doubtful)
    for pattern, [result] in ASIDES:
        if (found := clause.match(pattern)) and is_nameable(found[1]):
            yield _without(_filled(result, found), w.OPINIONS)
    if clause.match("(?!the N) .* [BVM] .*"):  # With no verb, its words were tagged wrongly.
        yield from taken_for_granted(clause)


def _without(phrase: Phrase, adjectives: frozenset[str]) -> Phrase:
    """Keeps them in "in red clothes", "dark blue" and "a blue object", which would say nothing."""
    found = phrase.match("((?:.*? [^JLR])??) (a|an|) (J [JL]*) (N+) (.*)")
    if not found:
        return phrase
    _, before, article, old, nouns, rest = found
    kept = sum((word for word in old.find("J") if word.text not in adjectives), Phrase())
    needed = kept.find("light|dark|bright|pale") or (before + article).match(".* (?:in | N)")
    if needed or len(kept) == old.tags.count("J") or not (kept or is_nameable(nouns)):
        kept = old
    elif article:
        article = parse((kept + nouns).article)
    return before + article + kept + nouns + _without(rest, adjectives)


def _indefinite(thing: Phrase) -> Phrase:
    if not (found := thing.match(f"(?:the|this|these|another) ({NP}) (.*)")):
        return thing
    return parse(found[1].article) + found[1] + found[2]


def _definite(thing: Phrase) -> Phrase:
    found = thing.match("(?:a|an|(?!D)) (.*)")
    return parse("the") + found[1] if found else thing


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if re.search('[.!?]["”]?$', text) else ".")
