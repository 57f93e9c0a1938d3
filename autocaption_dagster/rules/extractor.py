"""The extractor: cuts a description into single facts that each stand alone.

A verifier passes a long sentence on its true half, so "A gray rabbit with long ears sits on a
rock" becomes four short ones, and pronouns give way to the thing that they mean.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import Phrase, phrases, sentences, shape

_PICTURE = "video|clip|scene|sequence|frames?|images?|picture"
_PLANES = "background|foreground"
_SOME = "close-up|view|scene|shot|series|group|variety|couple|pair|stretch|patch|row|collection"
_SHOWS = (
    "shows|features|captures|showcases|depicts|displays|presents|includes|contains|consists of|"
    "(?:begins|opens|starts) with|(?:transitions|shifts|cuts|changes) to"
)
_COMMENTARY = (
    "appearing|as if|which|who|that|resembling|indicating|creating|providing|ensuring|emphasizing|"
    "highlighting|casting|showcasing|causing|giving|adding|allowing|enhancing|contributing|"
    "to show|to reveal|to focus"
)
_REWRITES = [
    # Guesses and interpretation, from where they start to the end of the sentence.
    (rf",? \b(?:{'|'.join(sorted(w.HEDGES))}|{_COMMENTARY})\b.*", ""),
    (r", (?:making|capturing|revealing|offering|focusing|showing|as)\b.*", ""),
    # Talk about the video, which adds nothing to what is in it.
    (rf" (?:in|of|throughout|during) (?:the|this) (?:\w+ )?(?:{_PICTURE})\b", ""),
    (r"^(?:first|then|next|later|finally|initially|overall|additionally),\s*", ""),
    (r"^(?:in|at|on|as|to|towards|throughout) th[^,]{1,30},\s*", ""),
    (r"\b(?:can be|is|are) (?:also )?(?:seen|shown) (\w+ing)\b", r"is \1"),
    (r" (?:(?:can be|is|are) (?:also )?)?(?:seen|shown|visible|present|displayed)\b", ""),
    (r"\b(?:also|mostly|primarily|predominantly|slightly|directly) ", ""),
    (r"\b(?:the (?:scene|video)|it) (?:takes place|is set|unfolds)\b", "the scene is set"),
    (rf"\ban? (?:[\w-]+ )?(?:{_SOME}) of (?=an? |the |\w+s\b)", ""),
    (rf"\b(an? )(?:[\w-]+ )?(?:{_SOME}) of ", r"\1"),
    (r" of (?:varying|various|different) \w+", ""),
    # The many ways to say that a thing is there.
    (rf"\bthe (?:(?:\w+ )?(?:{_PICTURE})|{_PLANES}|setting|top) (?:{_SHOWS})\b", "there is"),
    (r"\bwe (?:can )?see\b|\bthe main (?:subject|object|focus) is(?= an? )", "there is"),
    (r"\b(?:can be seen|is|are) (?:also )?(?:seen )?located\b", "is"),
    (r",? (?:including|featuring)\b", ", there is"),
]
_COMPLEMENT = r"R?(?:P*T|IP+T|P(?=,|$)|Q)?"
_CLAUSE_PART = re.compile(
    rf"(?P<there>XB)|(?P<quality>BQ)|(?P<identity>BT)|(?P<predicate>(?:BR?[GE]|V){_COMPLEMENT}|BP+T)"
    rf"|(?P<participle>[GE]{_COMPLEMENT})|(?P<relation>PT)|(?P<thing>T)|(?P<pronoun>I)|(?P<stop>\?)"
)
_IN_A_PLANE = re.compile(rf"^in the ({_PLANES}),|^the ({_PLANES}) (?:{_SHOWS})\b", re.I)
_ALL_ALONG = re.compile(rf"the camera \w+ \w+ throughout the (?:{_PICTURE})\W*", re.I)
_CLOSE_UP = re.compile(rf"(?:^|\b(?:{_SHOWS}) )a close-up (?:\w+ )?of\b", re.I)
_MARKED = re.compile("[\"'’]")  # A quotation or a possessive.
_UNNAMED = w.GENERIC | w.FRAMING | w.ABSTRACT | w.COLOURS - {"orange"}
_PARTS = w.BODY | w.CLOTHES


class RuleExtractor:
    async def extract(self, texts: Sequence[str]) -> list[list[str]]:
        return [key_points(text) for text in texts]

    async def events(self, text: str, most: int) -> list[str]:
        """Its sentences. Past `most`, neighbours are joined, so that none escapes the judge."""
        found = sentences(text)
        count = min(len(found), most)
        starts = [len(found) * place // count for place in range(count)]
        return [" ".join(found[start:end]) for start, end in pairwise([*starts, len(found)])]


def key_points(text: str) -> list[str]:
    """A sentence that the rules cannot read is kept whole, for the verifiers and the filter."""
    reader = _Reader()
    found = [fact for each in sentences(text) for fact in list(reader.read(each)) or [each]]
    return list(dict.fromkeys(found))


@lru_cache(maxsize=4096)  # Each detail action reads the whole tree again.
def things_in(text: str) -> tuple[Phrase, ...]:
    """The things that a text names and that one could point at."""
    return tuple(filter(is_nameable, phrases(text)))


def is_nameable(part: Phrase) -> bool:
    if part.kind != "T" or _MARKED.search(part.noun):
        return False
    an_activity = re.search("[aeiouy].*ing$", part.last_noun) and not part.among(w.ING_NOUNS)
    an_idea = w.ABSTRACT_ENDING.search(part.last_noun)
    return not (an_activity or an_idea) and not part.among(_UNNAMED | w.EVER_PRESENT | w.BODY)


@dataclass
class _Reader:
    subject: Phrase | None = None  # Outlives its sentence, for the next one's pronoun.
    last: Phrase | None = None  # What "with", "in" or a participle would describe.
    listing: str = ""  # "The man wears", while more may follow.

    def read(self, sentence: str) -> Iterator[str]:
        plain = sentence
        for pattern, replacement in _REWRITES:
            plain = re.sub(pattern, replacement, plain, flags=re.I)
        facts = list(self._clauses(phrases(plain)))
        # The rewrites took these three away, as talk about the picture.
        if facts and _ALL_ALONG.fullmatch(sentence):
            facts[0] = f"{facts[0][:-1]} throughout the video."
        yield from facts
        if facts and _CLOSE_UP.search(sentence):
            yield "The shot is a close-up."
        if facts and facts[0].startswith("There ") and (plane := _IN_A_PLANE.match(sentence)):
            yield f"{facts[0][:-1]} in the {plane[1] or plane[2]}."

    def _clauses(self, parts: list[Phrase]) -> Iterator[str]:
        kinds = shape(parts)
        self.last, self.listing = None, ""
        for match in _CLAUSE_PART.finditer(kinds):
            # Beside a negation or an "or", a phrase no longer asserts that its thing is there.
            before, after = kinds[: match.start()], kinds[match.end() :]
            if match.lastgroup == "stop" or (
                match.lastgroup == "thing" and re.match(r"B?\?", after)
            ):
                return
            for fact in self._facts(match.lastgroup, parts[slice(*match.span())], before, after):
                yield f"{fact[0].upper()}{fact[1:]}."

    def _facts(
        self, kind: str | None, found: list[Phrase], before: str, after: str
    ) -> Iterator[str]:
        listing, self.listing = self.listing, ""
        end = found[-1]
        match kind:
            case "there":
                self.subject = self.last = None
            case "pronoun" if self.subject and self.subject.plural != (end.text == "they"):
                self.subject = None
            case "thing" if listing and end.among(_PARTS) and end.determiner in ("", "a", "an"):
                yield from self._owned(listing, end)
            case "thing" if listing and after.startswith(",") and not end.among(w.PEOPLE):
                self.last = end
                yield from _introduce(end)
            case "thing":
                self.subject = self.last = end
                yield from _introduce(end)
            case "quality" if self.subject:
                yield from _qualities(self.subject, end)
            case "identity" if self.subject and self.subject.last_noun == "shot":
                yield f"the shot is {end.text}"
            case "identity":
                yield from _introduce(end)
                self.last = end
            case "predicate" if self.subject and not after.startswith(("V", "?")):
                yield from self._predicate(self.subject, found)
            case "participle" if not after.startswith(("V", "?")):
                owner = self.last if self.last and before.endswith("T") else self.subject
                # A bare past participle is nearly always the stump of a longer phrase.
                if owner and end.kind != "E":
                    yield from self._predicate(owner, [Phrase("B", (owner.be,), "B"), *found])
            case "relation":
                yield from self._relation(found[0].text, end, before, after)

    def _predicate(self, subject: Phrase, found: list[Phrase]) -> Iterator[str]:
        *verb, end = found
        if verb and verb[0].kind == "B":
            verb[0] = Phrase("B", (subject.be,), "B")
        if "I" in shape(verb) and self.last in (None, subject):
            return
        # "holds a cup and sets it on a table"
        action = " ".join(
            _mention(self.last, "the") if part.kind == "I" and self.last else part.text
            for part in verb
        )
        if end.kind != "T":
            last = end.adjectives[0] if end.kind == "Q" else end.text
            yield " ".join(filter(None, [_mention(subject, "the"), action, last]))
        elif action.endswith(("has", "have")):
            yield from self._owned(f"{_mention(subject, 'the')} {action}", end)
        elif action.endswith(("wears", "wear", "wearing", "dressed in")):
            yield from self._owned(f"{_mention(subject, 'the')} {subject.be} wearing", end)
        else:
            yield f"{_mention(subject, 'the')} {action} {_mention(end)}"
            self.last = end
            if subject.last_noun == "scene":  # "is set in a room with a door": the room has it.
                self.subject = end
            yield from _introduce(end, known=subject.last_noun == "scene")

    def _relation(self, link: str, thing: Phrase, before: str, after: str) -> Iterator[str]:
        owner = self.last if before.endswith("T") else None
        if link == "in" and thing.among(w.CLOTHES) and owner:
            yield from self._owned(f"{_mention(owner, 'the')} {owner.be} wearing", thing)
        elif link == "with" and thing.among(_PARTS):
            # "A parrot on a perch with a black beak": the beak is the subject's.
            if self.subject and not after.startswith(("Q", "E", "G")):
                yield from self._owned(f"{_mention(self.subject, 'the')} {self.subject.has}", thing)
        elif link == "with" and thing.among(w.REGIONS) and not w.COLOURS.isdisjoint(thing.words):
            if whole := owner or self.subject:  # "a flower with a yellow center"
                yield from self._owned(f"{_mention(whole, 'the')} {whole.has}", thing)
        else:
            yield from _introduce(thing)
            if owner and owner is self.subject and is_nameable(owner):
                if link == "with" and is_nameable(thing) and not re.match("[EGP]", after):
                    yield f"{_mention(owner, 'the')} {owner.has} {_mention(thing)}"
                elif link not in ("with", "from", "for", "by", "to", "like"):
                    yield f"{owner.is_there[:-1]} {link} {_mention(thing)}"
            if link == "with" or not before.endswith("T"):
                self.last = thing

    def _owned(self, start: str, thing: Phrase) -> Iterator[str]:
        self.last, self.listing = None, start
        adjectives = [word for word in thing.adjectives if word not in w.OPINIONS]
        for name in [f"{adjective} {thing.noun}" for adjective in adjectives] or [thing.noun]:
            yield f"{start} {thing.indefinite(name)}"


def _introduce(thing: Phrase, *, known: bool = False) -> Iterator[str]:
    if is_nameable(thing) and not known:
        number = f"{thing.count} " if thing.count else ""
        yield f"there {thing.be} {number}{thing.indefinite(thing.noun)}"
    if not thing.among(_UNNAMED) and not _MARKED.search(thing.noun):
        yield from _qualities(thing, thing)


def _qualities(thing: Phrase, holder: Phrase) -> Iterator[str]:
    name = _mention(thing, "the") if thing.among(_UNNAMED) else f"the {thing.noun}"
    for adjective in holder.adjectives:
        quality = f"made of {adjective}" if adjective in w.MATERIALS else adjective
        yield f"{name} {thing.be} {quality}"


def _mention(thing: Phrase, article: str | None = None) -> str:
    """Adjectives are facts of their own, and stay only where the noun says nothing without them."""
    name = thing.noun
    if thing.among(_UNNAMED) or (thing.among(w.EVER_PRESENT) and not article):
        name = " ".join([*(word for word in thing.adjectives if word not in w.OPINIONS), name])
    if thing.determiner in ("its", "his", "her", "their") and not article:
        return f"{thing.determiner} {name}"
    if article or thing.determiner == "the":
        return f"the {name}"
    return thing.indefinite(name) if thing.determiner else name
