"""The extractor: cuts a description into the writer's own clauses, each with its subject.

A verifier passes a long sentence on its true half, so the cuts go as far as they safely can. Where
a piece would not read as a clause by itself, the writer's words stay together.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import (
    NP,
    PERSON,
    PLURAL,
    Phrase,
    base_form,
    parse,
    sentences,
)
from autocaption_dagster.rules.rewrites import COLOUR, CUTS, SUBJECT, VERB

_UNNAMED = w.UNNAMED | w.EVER_PRESENT | w.BODY | w.SHADES
_PLACED = "(?:on|onto|under|behind|beside|near|next_to|in_front_of|against|holds|holding)"
_UNREAL = "(?:[ZYUQ] | that | for | like | resembl~ | want~ | need~ | imagin~)"
_RELATIVE = "(?:his|her|its|their|both|one|other|any|last|first|second|third)"  # To another thing.
_THING = f"(?!.? {_RELATIVE}) (?=[DJ] | N* {PLURAL}) ({NP})"
# What comes before "with a barn behind it", or ", looking up".
_BEFORE_A_DETAIL = f"([^C]* [PVG] {NP}) with {NP} [PGEA] .* | ([^C]* [NJR]) C [PG] .*"
# "There is a man" says too little, and "the cold water flows" may be a clause.
_DESCRIBED = f"(?:a|an) [JLR]* [JN] N+ | (?:two|three|four|five)? [JL]* J {PLURAL}"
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
        for _, thing in asserted_things(statement):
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
            facts, before = [], Phrase()
            for clause in _clauses(parse(sentence)):
                last = _resolved(clause, personal if clause.match("(?:he|she) .*") else last)
                last = _with_its_object(last, before)
                before += last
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
    for thing in _granted_things(statement):
        yield _without_opinions(_filled("there be 0", [thing]))


def _granted_things(statement: Phrase) -> Iterator[Phrase]:
    """The subject, and each thing that has a colour or that another is placed by."""
    for before, thing in asserted_things(statement):
        coloured = thing.find(COLOUR) and before.match(".* (?!has|have|with|wear~|in) [BVGP]")
        placed = before.match(f".* {_PLACED}") and not thing.match("the N+")
        if coloured or placed or before.match("(?:X B)?"):
            yield thing


def asserted_things(statement: Phrase) -> Iterator[tuple[Phrase, Phrase]]:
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
            pieces = [_filled(result, found) for result in results]
            if len(pieces) == 1 or all(map(_is_clause, pieces)):
                cut = ([piece] if piece == phrase else _clauses(piece) for piece in pieces)
                return tuple(chain.from_iterable(cut))
    return (phrase,)


def _is_clause(phrase: Phrase) -> bool:
    """Whether it opens with a subject and a verb that agree, when it is read again by itself.

    A verb taken for a noun, or a noun for a verb, seldom passes this.
    """
    if phrase.match("X R* [BV] .*"):
        return True
    found = phrase.match(f"({SUBJECT}) R* (?={VERB}) (.) (?:.* (?!to|at|with|from|into) [^DOALC])?")
    if not found or parse(phrase.text).tags[len(found[1])] not in "RBVMZ":
        return False
    _, subject, verb = found
    if verb.match("is | was | has | (?=V) ~s"):
        return subject.be == "is"
    plural = verb.match("are | were") or (verb.tags == "V" and verb.text == base_form(verb.text))
    return subject.be == "are" or not plural


def _filled(template: str, groups: list[Phrase]) -> Phrase:
    slots = template.split()
    parts = [groups[int(slot)] if slot.isdigit() else parse(slot) for slot in slots]
    if slots[:2] == ["there", "be"] or slots[-3:-1] == ["there", "be"]:
        at = slots.index("be")
        parts[at : at + 2] = parse(parts[at + 1].find(NP)[0].be), _indefinite(parts[at + 1])
    elif slots[1:2] == ["be"]:
        parts[1] = parse(parts[0].be)
    elif slots[1:2] == ["have"] and parts[0].be == "is":
        parts[1] = parse("has")
    return sum(parts, Phrase())


def _resolved(clause: Phrase, last: Phrase) -> Phrase:
    """A pronoun stands for a thing in the last clause, where only one can be meant."""
    if "I" not in clause.tags:
        return clause
    pronoun = clause.match("(?!it (?:B (?!G) | B rain~ | B snow~ | Z | V to)) (I) (R* [BVMZ] .*)")
    found = last.match(f"(?:X B)? ({NP}) (?!A) ((?:[^ZI] | ~self)*)")
    if pronoun and found:
        # After "the shot opens on a bird", any thing is as likely to be meant as the subject.
        rivals = found[2].find(f"{PERSON} | [VG] (?!its) {NP}" if is_nameable(found[1]) else NP)
        if [thing for thing in (found[1], *rivals) if _fits(pronoun[1].text, thing)] == [found[1]]:
            clause = _definite(found[1]) + pronoun[2]
    return clause


def _with_its_object(clause: Phrase, before: Phrase) -> Phrase:
    """An object pronoun stands for the one thing that its subject has acted on in this sentence."""
    pronoun = clause.match(f"(({NP}) R* B? [VG] P?) (I) (.*)")
    found = pronoun and before.match(f"({NP}) [RBVGEP]+ ({NP}) [PR]*")
    if found and found[1].head == pronoun[2].head and _fits(pronoun[3].text, found[2]):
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
    """The clause and, if it is a plain one, its parts: one false detail must not lose them all."""
    if clause.find("Z"):
        yield clause
        return
    yield (clause := _without_opinions(clause))
    plain = clause.match(f"({NP} | X) ((?:[PGE] [^BVMCWKQY]* N)?) (R* [BV] [^BVMWKQY]*)")
    if not plain or not _is_clause(clause):
        return
    _, subject, description, predicate = plain
    if (core := predicate.match(_BEFORE_A_DETAIL)) and subject.tags != "X":
        predicate = core[1] + core[2]
    if not description:
        yield subject + predicate
    elif is_nameable(subject) and description.match(f"[PGE]+ {NP} (?:A {NP})?"):
        if not subject.match("the .*"):  # Then the description tells which one is meant.
            yield subject + predicate
        if description.match("[GE] .*"):
            yield _filled("0 be 1", [subject, description])
        elif description.match("(?:with|in) (?!the) .*") and subject.match("(?:a|an) .*"):
            yield _filled("there be 0", [subject + description])
    for thing in _granted_things(clause):
        if thing.match(_DESCRIBED):
            yield _filled("there be 0", [thing])


def _without_opinions(phrase: Phrase) -> Phrase:
    """Keeps them in "a calm atmosphere", which would say nothing without."""
    found = phrase.match("((?:.*? [^JLR])??) (a|an|) (J [JL]*) (N+) (.*)")
    if not found:
        return phrase
    _, before, article, old, nouns, rest = found
    kept = sum((word for word in old.find("J") if word.text not in w.OPINIONS), Phrase())
    if len(kept) == old.tags.count("J") or not (kept or is_nameable(nouns)):
        kept = old
    elif article:
        article = parse((kept + nouns).article)
    return before + article + kept + nouns + _without_opinions(rest)


def _indefinite(thing: Phrase) -> Phrase:
    if not (found := thing.match(f"(?:the|this|these|another) ({NP}) (.*)")):
        return thing
    return parse(found[1].article) + found[1] + found[2]


def _definite(thing: Phrase) -> Phrase:
    found = thing.match("(?:a|an|(?!D)) (.*)")
    return parse("the") + found[1] if found else thing


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if re.search('[.!?]["”]?$', text) else ".")
