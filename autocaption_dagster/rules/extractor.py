"""The extractor: cuts a description into the writer's own clauses, each with its subject.

A verifier passes a long sentence on its true half, and one false adjective fails a whole clause. So
each clause is followed by the smaller facts that it plainly asserts. Nothing is cut off after a
negation or a hedge, since it may reach to the end of the sentence.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import NOUN_PHRASE as NP
from autocaption_dagster.rules.grammar import THING, Phrase, is_past, parse, sentences

_VIDEO = r"(?:the|this) (?:\w+ )?(?:video|clip|scene|sequence|frames?|images?|picture|shot)"
_TALK = re.compile(
    rf"^(?:(?:in|throughout|at the \w+ of|as) {_VIDEO}(?: \w+s)?|first|next|later|finally|initially|"
    rf"afterwards|overall|additionally|however|meanwhile), |^then,? |(?<= )also | in {_VIDEO}"
    rf"(?= is| are| has)|(?<!\bis)(?<!\bare) in {_VIDEO}(?=\.?$)|"
    r"(?:(?<= is )|(?<= are ))(?:seen|shown) (?=\w+ing\b)",
    re.I,
)
_SHOWS = re.compile(
    rf"(?:we see|the main \w+ is(?= an? )|(?:{_VIDEO}|the setting|the (?P<plane>\w+ground)) (?:shows|"
    r"features|captures|showcases|depicts|displays|includes|(?:begins|opens|starts) with))"
    r"(?: an? (?:\w+ )?(?P<shot>close-up|view|scene|shot)(?: view| shot)? of)?(?= (?!the |her ))"
)
_COMMENTS = ("suggesting", "indicating", "implying", "hinting", "creating", "emphasizing")
_PLACING = re.compile(r"on|onto|under|behind|beside|near|next to|in front of|against|hold\w*")
_UNREAL = re.compile(r"\b(?:for|like|resembl\w+|want\w*|need\w*|imagin\w+|mimic\w*)\b")
_DEFINITE = ("the", "this", "these", "both", "its", "his", "her", "their")
_DOUBTFUL = w.OPINIONS | w.COLOURS
_THERE = Phrase(("there",), "X")
_ASIDE = r"(?:,?KR*[BV][^BVMK,]*?(?<![&R]),?|,[GEPD][^BVM,]*,)"
_SUBJECT = rf"X|(?:{NP}|I)(?:(?:,{NP})+,?&{NP})?[^BVMWK,?!X]*?(?<!&){_ASIDE}?"
_CLAUSE = rf"R*({_SUBJECT})(R*(?:[BVM]|![UGB]).*)"


class RuleExtractor:
    async def extract(self, texts: Sequence[str]) -> list[list[str]]:
        return [key_points(text) for text in texts]

    async def events(self, text: str, most: int) -> list[str]:
        """Its sentences. Past `most`, neighbours are joined, so that none escapes the judge."""
        found = sentences(text)
        count = min(len(found), most)
        starts = [len(found) * place // count for place in range(count)]
        return [" ".join(found[start:end]) for start, end in pairwise([*starts, len(found)])]


@dataclass
class Clause:
    subject: Phrase
    predicate: Phrase
    place: Phrase = Phrase()

    @property
    def whole(self) -> Phrase:
        return self.subject + self.predicate + self.place

    @property
    def topic(self) -> Phrase:
        """Its subject, or the thing that it says is there."""
        if self.subject == _THERE:
            return next(iter(self.predicate.find(NP)), Phrase())
        aside = self.subject.split(f"(.*?){_ASIDE}")
        return aside[0] if aside else self.subject


def key_points(text: str) -> list[str]:
    return list(dict.fromkeys(point for _, points in by_sentence(text) for point in points))


def by_sentence(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each sentence with its statements. One that the rules cannot read is kept whole."""
    last: Clause | None = None
    for sentence in sentences(text):
        phrase = parse(sentence)
        if not phrase.negated and not re.search('["“]', sentence):
            phrase = parse(_TALK.sub("", sentence))
        if (shows := _SHOWS.match(phrase.text)) and "!" not in phrase.tags[:8]:
            place = f"in the {shows['plane']}," if shows["plane"] else ""
            phrase = parse(f"{place} there is{phrase.text[shows.end() :]}")
        unreadable = re.search(r"[?(:]|(?<!as )\b(?:if|unless)\b", sentence, re.I)
        clauses = [] if unreadable else _clauses(phrase, last)
        last = clauses[-1] if clauses else None
        facts = [_as_sentence(fact) for clause in clauses for fact in _facts(clause)]
        close_up = ["The shot is a close-up."] if shows and shows["shot"] == "close-up" else []
        yield sentence, facts + close_up if facts else [sentence]


@lru_cache(maxsize=4096)  # Each detail action reads the whole tree again.
def things_in(text: str) -> tuple[Phrase, ...]:
    """The things that a text names and that one could point at."""
    things = (thing for sentence in sentences(text) for thing in parse(sentence).find(NP))
    return tuple(thing for thing in things if is_nameable(thing))


def is_nameable(thing: Phrase) -> bool:
    odd = re.search("[\"“'’]", thing.text) or re.search(r"\w{4}(?:ity|ness|ism)$", thing.head)
    return bool(thing.head) and not odd and not thing.among(w.UNNAMED | w.EVER_PRESENT | w.BODY)


def subject_of(sentence: str) -> str | None:
    """ "A man in a dark jacket is walking." gives "a man in a dark jacket"."""
    phrase = parse(sentence)
    found = phrase.split(rf"({NP}(?:[PGE]P?{NP}(?:&{NP})?)*)R*[BVM].*") or phrase.split(
        rf"(?:XB)?({NP}(?:P{NP}(?=G))?).*"
    )
    return _indefinite(found[0]) if found and is_nameable(found[0].find(NP)[0]) else None


def taken_for_granted(statement: Phrase) -> Iterator[Phrase]:
    """The subject, and each thing that has a colour or that another is placed by."""
    for found in re.finditer(NP, statement.tags):
        before, thing = statement[: found.start()], statement[slice(*found.span())]
        after = statement.tags[found.end() :]
        unreal = re.search("[!|U?]", before.tags) or _UNREAL.search(before.text)
        if unreal or re.match(r"[^,]*[!|]", after) and not re.match("B!G", after):
            return
        placed = before and _PLACING.fullmatch(before.words[-1])
        certain = before.tags in ("", "XB") or placed or w.COLOURS & set(thing.words)
        owned = {"his", "her", "its", "their", "other", "any", "last", "first"} & set(thing.words)
        possessed = before and re.fullmatch(r"ha[sv]e?|with|wear\w*|in|and", before.words[-1])
        if certain and not possessed and is_nameable(thing) and not owned:
            yield _without(thing, w.OPINIONS)


def there_is(thing: Phrase) -> str:
    return f"there {thing.find(NP)[0].be} {_indefinite(thing)}"


def _clauses(sentence: Phrase, last: Clause | None) -> list[Clause]:
    place, rest = sentence.split(rf"((?:P{NP})+),(.*)") or (Phrase(), sentence)
    if place and rest.negated:
        return []
    misread = (
        rest.words[:1] in (("a",), ("an",))
        and rest[: rest.tags.find("P")].be == "are"
        and "&" not in rest.tags
    )
    if (
        rest.split(f"(D{NP}[^BVM]*)")
        and not misread
        and (rest.words[0] != "the" or "G" in rest.tags)
    ):
        rest = _THERE + parse("is") + rest  # A fragment: "A dog on a rug."
    if not (opening := rest.split(_CLAUSE)):
        return []
    subject, rest = opening
    clauses = [Clause(_resolved(subject, rest, last), _next_piece(rest), place)]
    rest = rest[len(clauses[0].predicate) :]
    while rest:
        link, body = rest.split("([,&W]*)(.*)")
        doubted = "!" in clauses[-1].whole.tags
        if not doubted and (found := _next_clause(clauses[-1], link, body)):
            clause, rest = found
            clauses.append(clause)
        else:
            piece = _next_piece(rest)
            clauses[-1].predicate += piece
            rest = rest[len(piece) :]
    return [_tidied(clause) for clause in clauses]


def _next_piece(phrase: Phrase) -> Phrase:
    """Up to the next comma, conjunction or relative pronoun."""
    return phrase.split("([,&WK]*[^,&WK]*).*")[0]


def _next_clause(last: Clause, link: Phrase, body: Phrase) -> tuple[Clause, Phrase] | None:
    """The clause that `body` opens, and what is left. None if it is safer in the last clause."""
    if found := body.split(_CLAUSE):
        subject, rest = found
        verb = rest.find("[BVM!]")[0].text
        agrees = (
            subject.be == "are"
            or verb.endswith("s")
            or is_past(verb)
            or subject == _THERE
            or rest.tags[0] == "!"
        )
        # In "holds a cup and a pen and a dog barks", the subject starts at the last "and".
        in_list = link.text in ("and", ",") and re.search("[,&]", subject.tags)
        if link and agrees and not in_list:
            piece = _next_piece(rest)
            return Clause(_resolved(subject, rest, last), piece), rest[len(piece) :]
    piece = _next_piece(body)
    rest = body[len(piece) :]
    clause = _sharing_subject(last, link, piece) or _list_item(last, link, piece)
    # A verb after a subordinate clause may belong to that, or to the main one.
    if clause is None and not re.search("[,&]R*[BV]", rest.tags):
        clause = _subordinate(last, link, piece)
    return clause and (clause, rest)


def _sharing_subject(last: Clause, link: Phrase, piece: Phrase) -> Clause | None:
    """A second predicate, or a participle: "..., and waves", "..., holding a cup"."""
    there = last.subject == _THERE
    verbs = last.predicate.find("[BVM]")
    if "," in link.tags and piece.text.startswith(_COMMENTS):
        return Clause(parse("the scene"), parse("is") + piece)
    if there and piece.text.startswith("transitioning to"):
        return Clause(parse("the scene"), parse("is") + piece)
    if len(verbs) != 1 or re.search("[KW?]|,[DJN]", last.predicate.tags) or not last.topic:
        return None
    if (
        piece.split("(R*[BVM].*|!U.*)")
        and piece.words[0] != "not"
        and not there
        and "W" not in link.tags
    ):
        return Clause(last.topic, _with_object(piece, last))
    continuous = re.match("R*BR*G[^GU]*$", last.predicate.tags)
    if piece.split("(R*G[^BVM]+)") and ("&" not in link.tags or continuous):
        if not (
            last.topic.among(w.VIDEO)
            and (w.PEOPLE & set(last.predicate.words) or "I" in last.predicate.tags)
        ):
            be = _be(last.topic, is_past(verbs[0].text))
            return Clause(last.topic, be + _with_object(piece, last))
    return None


def _list_item(last: Clause, link: Phrase, piece: Phrase) -> Clause | None:
    """The next thing that is there, or that the subject has or wears."""
    if (
        not piece.split(f"({NP}[^BVM|]*)")
        or "W" in link.tags
        or last.predicate.words[-1] in w.COLOURS
    ):
        return None
    if not _is_whole(piece) or piece.words[0] == "the":
        return None
    if last.subject == _THERE:
        own_list = re.search(r"\b(?:with|between|of|\w+ing)\b", last.predicate.text)
        closed = "," in link.tags and (piece.among(w.PEOPLE) or "G" in piece.tags)
        apart = not own_list or closed or (piece.among(w.PEOPLE) and "G" in piece.tags)
        return Clause(_THERE, parse("is") + piece, last.place) if apart else None
    verb = last.predicate.split(f"([BV]G?){NP}")
    if verb and re.fullmatch(r"ha[sv]e?|.*\bwear\w*", verb[0].text) and not piece.among(w.PEOPLE):
        return Clause(last.subject, verb[0] + piece)
    return None


def _subordinate(last: Clause, link: Phrase, piece: Phrase) -> Clause | None:
    """A relative clause, or a tail such as ", with a dog running"."""
    if relative := piece.split("K(R*[BVM].*)"):
        # After "a cup on a table", either may be meant.
        named = last.predicate.split(rf"R*[BV]G?P*({NP})")
        return Clause(_definite(named[0]), relative[0]) if named else None
    tail = piece.split(f"[PG]({NP}[^BVM]*)")
    if not tail or link.text != "," or piece.words[0] not in ("with", "featuring"):
        return None
    if tail[0].split(f"({NP}R*G.*)") or (
        is_nameable(tail[0]) and tail[0].words[0] not in _DEFINITE
    ):
        return Clause(_THERE, parse("is") + tail[0])
    return None


def _tidied(clause: Clause) -> Clause:
    """ "There is a dog running" and "The dog is a brown dog" as a person would put them."""
    shown = clause.predicate.split(f"B({NP}.*)")
    same = shown and clause.subject.split(f"({NP})") and shown[0].head == clause.subject.head
    if not shown or not (same or clause.subject == _THERE):
        return clause
    things = shown[0].find(NP)
    doing = shown[0].split(rf"({NP}(?:P{NP}(?:&{NP})?)?)(R*G[^BVM,]*)")
    if doing and not re.search(f"&{NP}G", doing[1].tags):
        *_, nearest = named = doing[0].find(NP)
        if len(named) == 1 or nearest.among(w.BODY) or things[0].among(w.PEOPLE):
            return Clause(doing[0], _be(doing[0]) + doing[1], clause.place)
    return Clause(_THERE, _be(things[0]) + shown[0], clause.place)


def _resolved(subject: Phrase, predicate: Phrase, last: Clause | None) -> Phrase:
    """A pronoun stands for the last subject, if it fits that and nothing named after it."""
    if subject.tags != "I" or last is None or "!" in last.whole.tags[:4]:
        return subject
    fitting = [thing for thing in last.whole.find(f"(?<!P){NP}") if _fits(subject.text, thing)]
    rivals = [thing for thing in last.whole.find(NP)[1:] if thing.among(w.PEOPLE)]
    empty = subject.text == "it" and re.match(
        r"is (?!\w+ing\b)|is (?:rain|snow)|\w+ to", predicate.text
    )
    if len(fitting) != 1 or empty or any(_fits(subject.text, rival) for rival in rivals):
        return subject
    return _definite(fitting[0]) if fitting[0] == last.whole.find(NP)[0] else subject


def _with_object(predicate: Phrase, last: Clause) -> Phrase:
    """In "lifts a cup and drops it", "it" is the one thing that the last predicate names."""
    found, named = predicate.split("(R*[VG]P?)(I)(.*)"), last.predicate.find(NP)
    if found and len(named) == 1 and _fits(found[1].text, named[0]):
        return found[0] + _definite(named[0]) + found[2]
    return predicate


def _fits(pronoun: str, thing: Phrase) -> bool:
    if thing.be == "are":
        return pronoun in ("they", "them")
    if thing.among(w.PEOPLE):
        he, she = not thing.among(w.WOMEN), not thing.among(w.MEN)
        return (he and pronoun in ("he", "him")) or (she and pronoun in ("she", "her"))
    return pronoun == "it" and not thing.among(w.VIDEO - {"camera"})


def _facts(clause: Clause) -> Iterator[str]:
    qualities = clause.predicate.split("(B)(J+(?:j+J+)+)")
    if qualities and len(w.COLOURS & set(qualities[1].words)) < 2:  # Not "black and white".
        yield from (
            (clause.topic + qualities[0] + j + clause.place).text for j in qualities[1].find("J+")
        )
        return
    if aside := clause.subject.split("(.*?N),?(?:K(.*?)|(?<=,)([GEPD].*?)),?"):
        owner, relative, other = aside
        if len(owner.find(NP)) == 1:
            yield (owner + (relative or _be(owner) + other)).text
            clause = Clause(owner, clause.predicate, clause.place)
    yield (clause.whole if "!" in clause.whole.tags else _without(clause.whole, w.OPINIONS)).text
    if re.search("[!|]", clause.subject.tags):
        return
    if core := _core(clause):
        yield core.text
    yield from _described(clause.subject)
    if described := clause.predicate.split(f"B({NP}.*)"):
        yield from _described(described[0])
    for thing in taken_for_granted(clause.whole):
        if thing.words[0] != "the" or "J" in thing.tags:
            yield there_is(thing)


def _described(phrase: Phrase) -> Iterator[str]:
    """What "a man holding a cup" or "a bird with a red beak and long legs" says by itself."""
    found = phrase.split(rf"({NP})([PG])({NP})(?:&({NP}))?(?:[^|N][^|]*)?")
    if found and found[1].text in ("with", "in", "wearing") and is_nameable(found[0]):
        thing, link, first, second = found
        shared = second and _is_whole(second) and not second.among(w.PEOPLE | {thing.head})
        for part in [first, second] if shared and link.text != "in" else [first]:
            owner, said = _without(thing, _DOUBTFUL), link + _without(part, w.OPINIONS)
            yield there_is(owner + said) if link.tags == "P" else (owner + _be(owner) + said).text
    elif doing := phrase.split(rf"({NP})([GE][^&!|]*N)"):
        yield (_without(doing[0], _DOUBTFUL) + _be(doing[0]) + doing[1]).text


def _core(clause: Clause) -> Phrase | None:
    """The clause without what is likeliest to be wrong: its colours and its last phrases."""
    subject, predicate = clause.subject, clause.predicate
    if subject == _THERE:
        found = predicate.split(f"(B{NP})P[^|]*")
        return (
            subject + _without(found[0], _DOUBTFUL) + clause.place
            if found and clause.place
            else None
        )
    modified = subject.split(rf"({NP})[PGE].*")
    if (
        modified
        and is_nameable(modified[0])
        and ("&" not in subject.tags or predicate.words[0].endswith("s"))
    ):
        subject = modified[0]
    complete = rf"R*[BV]R*[GE]?R*(?:(?:{NP})?P+{NP}|{NP}(?=,|[GE])|J[Jj]*)"
    found = predicate.split(rf"({complete})(,[!PWGE].*|&!.*|[PGE][^!|U]*)")
    if not found and (found := predicate.split(rf"([BV]G?{NP})(P[^!|]*)")):
        found = found if found[1].words[0] == "with" else []
    if found and found[1].words[0] not in ("to", "into", "onto", "toward", "towards", "from", "by"):
        predicate = found[0]
    if re.search("[!|U?,&]", predicate.tags):
        return None
    looks = re.search(r"\b(?:ha[sv]|wear|dress)", predicate.text) or re.match(
        "B[DJN]", predicate.tags
    )
    return _without(subject, _DOUBTFUL) + _without(predicate, w.OPINIONS if looks else _DOUBTFUL)


def _is_whole(thing: Phrase) -> bool:
    """In "a shirt and tie", "tie" leans on the article before it."""
    return thing.tags[0] == "D" or not thing.indefinite("")


def _without(phrase: Phrase, adjectives: frozenset[str]) -> Phrase:
    for found in reversed(list(re.finditer("(?<![RJj])J[Jj]*(?=N)", phrase.tags))):
        start, end = found.span()
        kept = [j for j in phrase[start:end].find("J") if j.text not in adjectives]
        name = sum(kept, Phrase()) + phrase[end:]
        if len(kept) == found[0].count("J") or not is_nameable(name):
            continue
        if {"light", "dark", "bright", "pale"} & {j.text for j in kept} or phrase.words[
            start - 1
        ] == "in":
            continue
        if start and phrase.words[start - 1] in ("a", "an"):
            name = Phrase(("an" if name.text[0] in "aeiou" else "a",), "D") + name
            start -= 1
        phrase = phrase[:start] + name
    return phrase


def _indefinite(thing: Phrase) -> str:
    if thing.words[0] not in (*_DEFINITE, "another"):
        return thing.text
    return thing[1:].text if thing.tags[1] == "D" else thing.indefinite(thing[1:].text)


def _definite(thing: Phrase) -> Phrase:
    if thing.words[0] in ("a", "an"):
        thing = thing[1:]
    return thing if thing.tags[0] == "D" else Phrase(("the",), "D") + thing


def _be(subject: Phrase, past: bool = False) -> Phrase:
    return Phrase(({"is": "was", "are": "were"}[subject.be] if past else subject.be,), "B")


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(('."', '!"', ".”")) else ".")
