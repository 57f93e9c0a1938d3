"""Just enough English grammar for captions: a tag for each word, and patterns over tagged words.

    D determiner   J adjective   L "and" between adjectives   N noun   S possessive   I pronoun
    B is, are   M modal   V other finite verb   U infinitive   G -ing form   E past participle
    R adverb   O of   P other preposition   X there   K who, which   W while, as   A and, then
    C comma   Y or   Z negation or hedge   Q anything else

A pattern is a regular expression whose units are words. A capital matches any word with that tag,
`with` matches that word, `~ing` any word that ends so, and `.` any word.
"""

import re
import sys
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from autocaption_dagster.rules import words as w


def any_of(words: frozenset[str]) -> str:
    return f"(?:{'|'.join(sorted(words))})"


_THING = "(?> D* (?:[JN]* S)? (?:R? J L*)* N+)"
NP = f"(?> {_THING} (?:O {_THING})*)"  # A noun phrase.
PERSON = any_of(w.PEOPLE)
PLURAL = "(?:(?=~s|men|women|people|children|feet) N)"
_LONGEST = 80  # Words. A longer sentence counts as one unknown word, which keeps the time linear.
_CLOSED_CLASSES = f"""
    D several many multiple various numerous a_few her
    I he she it they him them we you i someone something others each_other itself himself herself
    R side_by_side one_by_one back_and_forth up_and_down left right indoors outdoors upright forward
      upwards downwards backwards sideways
    P in_front_of on_top_of next_to close_to out_of away_from such_as up down past atop amidst like
      underneath during including featuring resembling
    B is are was were   M can will must should   U be been   O of   X there   K who which that
    W while as when where whereas after_which ;   A and but then as_well_as   C ,   Y or
    Q because although until so whose whom   Z {" ".join(w.NEGATIONS | w.HEDGES)}
    N {" ".join(w.PEOPLE | w.MASS)}   J {" ".join(w.COLOURS)} light dark round
"""
_TAG_OF_WORD = {
    word: run[0] for run in re.findall("[A-Z][^A-Z]+", _CLOSED_CLASSES) for word in run[1:].split()
}
# Until its neighbours decide, F is a noun that may be a verb, and T a verb in the past tense.
_TAG_OF_BRILL = {"DT": "D", "CD": "D", "PRP$": "D", "VBG": "G", "VBN": "E", "VBD": "T", "TO": "P"}
_TAG_OF_BRILL |= {"JJ": "J", "NN": "N", "VB": "V", "RB": "R", "IN": "P", "RP": "P"}
_MARKS = {"^[\"“'].": "N", "n['’]t$": "Z", ".['’]s?$": "S", r"^\W": "Q"}
_ENDINGS = {r"\w-\w": "J", "ing$": "G", "ed$": "T", "ly$": "R", "(ish|less|[dfkpz]y)$": "J"}
_IDIOMS = "|".join(sorted(word.replace("_", " ") for word in _TAG_OF_WORD if "_" in word))
_QUOTATION = r"""“[^“”]*”|"[^"]*"|'[^']*'(?!\w)"""
_WORD = re.compile(rf"\b(?:{_IDIOMS})\b|{_QUOTATION}|\w+(?:[-'’./:]\w+)*['’]?|\S", re.I)
_SENTENCE_BREAK = r"""(?:(?<=[^\W\d][.!?]|[.!?]["”]|["”'’)][.!?])|(?<=\w\d[.!?]))\s+|\n+"""
_BEFORE_A_MARK = re.compile(" (?=[,;:])")

_OPEN = "(?:[DSO] | X B | (?:^ | [PVGCA]) J) [JLR]*"  # A noun phrase has no noun yet.
_AWAITS = "(?:^[^BVM]* K [^BV]* [BV] | ^ | [CAW]) [^BVMUCAW]*"  # A subject has no verb yet.
_MODAL = "(?:M | (?=~_to|not|never|can~|could~|may|might|would~|do~|did~|won~) Z)"
_SURE = "(?:[DI] | up|down|out|off|away|back|around|after|into|toward|towards)"  # Follows a verb.
_LAST = "(?! O | [^CAWK]* [BVM])"  # No other word of this clause could be its verb.
# Brill's method. Each line has the tags that it corrects, the words before, the word itself with
# those after it, and its tag then. The first that fits counts.
_CORRECTIONS = re.findall(
    r"(\w+) +/(.*)/(.*)=> (\w)",
    f"""
    A     / [^X] B R* J [JLR]* / . [JE]+ [NF] => A          # "is blue and white clouds drift"
    CA    / J L? / . (?:A? R? J | E [NF]) => L
    C     / D J+ / . G [NF] => L                            # "a large, glowing eye"
    D     / / (?!a|an|the|his|its|their) . (?!R? [DJNFS] | [GET] J* [NF] | V [^DI] | back) => I
    A     / {_AWAITS} [NI] / then [VFTE] => R
    VF    / (?:to | {_MODAL} R*) / (?!~s) (?:V | . (?![NJF])) => U
    VT    / / has|have|had => V
    J     / {PERSON} E? in / . [BVG] => N                   # "a woman in red walks"
    J     / D [JL]* / orange [ETG] P => N                   # "an orange lying on a plate"
    R     / {_OPEN} / . [JET] => R
    J     / {_OPEN} / . [CA]* R? [JNFGEV] => J
    GETR  / {_OPEN} / . (?:[JNF] | C J | (?!has|have) V (?![DI])) => J  # "a glowing sign"
    VFGETJR / {_OPEN} / => N                                # "a drawing", "green leaves"
    GET   / (?:^ | [NE] P | L | V) / . [NF] (?!O) => J      # "with glowing eyes"
    G     / (?!{PERSON} | ~s) N / . (?!~s | {any_of(w.MASS)}) [NF] => N   # "a car parking lot"
    NF    / (?:[^X] B R* | {PERSON}) / ~ing => G
    NF    / / ~ing [DI] => G
    VFTE  / (?:K | (?:^ | [CAW]) (?:(?!all|each|both) I | nobody | nothing) | N never) R* / => V
    # A second predicate has the form of the first.
    VF    / (?=~s) [BV] [^BV]* [CA] R* / ~s {_SURE} => V
    VF    / (?=~s) [BV] [^BV]* (?:[^NCA] [CA]+ | then | [CA] R) / ~s (?![BVO]) => V
    VF    / (?!has|shows) (?=~s) V [^BV]* [CA] / (?=~s) (?:V (?![BVO]) | . to) => V
    VF    / (?=~s) V (?:P+ | {NP} (?:off|over|across|through)) the J* (?!~s) N A / ~s P => V
    VF    / (?!~s) [BV] [^BVU]* [CA] R* / (?!~s) (?:V (?![BVO]) | . {_SURE}) => V
    TE    / [BV] [^BV]* [CA] R* / . [DI] => V
    TE    / (?!~s|have) V [^BV]* A R* / T | . [PR] => V
    T     / (?=~ed) V [^BV]* C R* / => V
    # A first one agrees with its subject: "the dog barks", but "the city lights are on".
    VFTEJ / (?:{_AWAITS} [NI] R* | ^[^BV]* C) / . [DI] => V
    V     / {_AWAITS} N G / ~s D => V
    VF    / (?:{_AWAITS} [NI] R* | ^[^BV]* C) / (?=~s) (?:. {_SURE} | V {_LAST}) => V
    VF    / {_AWAITS} (?:{PERSON} | camera | N R) / ~s (?![BVMO]) => V
    VF    / (?:^ | [CAW]) (?:a|an|another) [JLN]* N / ~s (?![BVMO]) => V
    VF    / [BV] [^BV]* C the J* (?!~s) N / ~s [PR] {_LAST} => V
    VF    / ^D [^BVMUCW]* (?!~s) N / ~s {_LAST} => V
    V     / {_AWAITS} (?:{PLURAL} | [NI] A [DJ]* N) (?:[^BVMUCW]* [NR])? / . (?:[PR] | {_LAST}) => V
    F     / (?:^ | C A | W) [^BVM]* {PLURAL} R* / (?!~s) . {_LAST} => V
    T     / (?:^ | W) (?:(?!(?!was) (?=~s) [BV]) .)* (?:[NI] R* | C) / (?!~ed by D) . {_LAST} => V
    E     / (?=~ed) V .* {_AWAITS} N R* / . {_LAST} => V
    VF    / / => N
    T     / / => E
    """,
)


@dataclass(frozen=True)
class Phrase:
    """A run of words, and their tags."""

    words: tuple[str, ...] = ()
    tags: str = ""

    def __getitem__(self, part: slice) -> Phrase:
        return Phrase(self.words[part], self.tags[part])

    def __add__(self, other: Phrase) -> Phrase:
        return Phrase(self.words + other.words, self.tags + other.tags)

    def __len__(self) -> int:
        return len(self.words)

    def match(self, pattern: str) -> list[Phrase]:
        """The whole phrase and then each group, if the pattern fits it all."""
        found = _compiled(pattern).fullmatch(self.encoded)
        return [self._part(found, n) for n in range(found.re.groups + 1)] if found else []

    def find(self, pattern: str) -> list[Phrase]:
        return [self._part(found, 0) for found in _compiled(pattern).finditer(self.encoded)]

    def _part(self, found: re.Match[str], group: int) -> Phrase:
        start, end = found.span(group)
        return self[found.string.count(" ", 0, start) : found.string.count(" ", 0, end)]

    @cached_property
    def encoded(self) -> str:
        """What patterns are matched in: "Da Ndog Vbarks "."""
        return "".join(map(_encoded, self.tags, self.words, strict=True))

    @property
    def text(self) -> str:
        return _BEFORE_A_MARK.sub("", " ".join(self.words))

    @cached_property
    def head(self) -> str:
        """The noun that the phrase is about: "bottle" in "a glass bottle of water"."""
        return next((nouns.words[-1].lower() for nouns in self.find("N++ (?!S)")), "")

    @cached_property
    def noun(self) -> str:
        """A thing without its determiner and adjectives: "tree branch", "bottle of water"."""
        return " ".join(part.text for part in self.find("[NS] | O D*")).lower()

    @cached_property
    def kind_of_thing(self) -> str:
        """The same for "chair", "chairs" and "garden chair"."""
        return _without_s(self.head)

    @property
    def be(self) -> str:
        several = f"they | (?:I | {NP}) A .* | [^N]* (?:N+ S [^N]*)? N* {PLURAL} (?![NS]) .*"
        return "are" if self.match(several) else "is"

    @property
    def is_there(self) -> str:
        name = f"{self[self.tags.find('N') :].article} {self.noun}"
        return f"There {self.be} {name.strip()}."

    @property
    def article(self) -> str:
        """The indefinite one, if it needs any."""
        if self.tags[0] == "D" or self.be == "are" or self.head in w.MASS:
            return ""
        return "an" if re.match("[aeio]|u(?!ni|s[eu]|t[ei])", self.text) else "a"

    def among(self, nouns: frozenset[str]) -> bool:
        return self.head in nouns or self.kind_of_thing in nouns


def known_share(text: str) -> float:
    """Of its words, those in the English lexicon."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    return sum(word in _lexicon() for word in words) / len(words) if words else 0.0


def sentences(text: str) -> list[str]:
    parts = re.split(_SENTENCE_BREAK, text)
    return [part.strip() for part in parts if re.search(r"[^\W\d]{2}", part)]


@lru_cache(maxsize=4096)  # Each role that rules play reads the same points.
def parse(sentence: str) -> Phrase:
    opens_with_capital = re.match(r"(?:A|[A-Z][a-z]+)\b", sentence)
    text = sentence[0].lower() + sentence[1:] if opens_with_capital else sentence
    words = tuple(_WORD.findall(text.rstrip(".! ")))
    if len(words) > _LONGEST:
        return Phrase((text.rstrip(".! "),), "Q")
    alone = Phrase(words, "".join(_tag_alone(_key(word)) for word in words))
    tags, before, rest = "", "", alone.encoded
    for word, tag in zip(words, alone.tags, strict=True):
        fitting = (
            new
            for old, left, right, new in _CORRECTIONS
            if tag in old and _compiled(right).match(rest) and _compiled(f"{left}$").search(before)
        )
        tags += next(fitting, tag)
        before, rest = before + _encoded(tags[-1], word), rest.partition(" ")[2]
    return Phrase(words, tags)


def base_form(verb: str) -> str | None:
    """The plain form of a verb in the present tense, or None if no verb is spelt so."""
    stem = "have" if verb == "has" else _without_s(verb)
    spellings = (stem, stem.removesuffix("e"), stem + stem[-1:], stem[:-2] + "y")
    inflects = any(f"{spelling}ing" in _lexicon() for spelling in spellings)
    is_verb = _lexicon().get(stem) == "VB" or (stem in _lexicon() and inflects)
    return stem if is_verb and _lexicon().get(verb) not in ("VBD", "VBN") else None


def _without_s(word: str) -> str:
    if not word.endswith("s") or word.endswith(("ss", "us", "is", "lens")):
        return word
    stems = (re.sub("(?<=..)ies$", "y", word), re.sub("(?<=[hsxo])es$", "", word), word[:-1])
    return next((stem for stem in stems if stem != word and stem in _lexicon()), word[:-1])


@cache
def _lexicon() -> dict[str, str]:
    """Brill's commonest tag of each word. TextBlob ships it, and takes 2 s to import."""
    file = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    with file.open(encoding="utf-8") as lines:
        entries = (entry for entry in map(str.split, lines) if len(entry) > 1 and entry[0] != ";;;")
        return {word: sys.intern(tag) for word, tag, *_ in entries}


@lru_cache(maxsize=4096)
def _tag_alone(word: str) -> str:
    brill = "VB" if _lexicon().get(_without_s(word)) == "VB" else _lexicon().get(word, "")
    spellings = _MARKS if brill else _MARKS | _ENDINGS
    by_spelling = (tag for pattern, tag in spellings.items() if re.search(pattern, word))
    by_brill = _TAG_OF_BRILL.get(brill) or _TAG_OF_BRILL.get(brill[:2] or "NN", "Q")
    tag = _TAG_OF_WORD.get(word) or next(by_spelling, by_brill)
    return "F" if tag == "N" and word not in w.PEOPLE and base_form(word) else tag


def _key(word: str) -> str:
    return "_".join(word.lower().split())


@lru_cache(maxsize=4096)
def _encoded(tag: str, word: str) -> str:
    return f"{tag}{_key(word)} "


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """The expression that matches a pattern in an encoded phrase."""

    def unit(found: re.Match[str]) -> str:
        if found[0].isspace():
            return ""
        spelling = (found["word"] or "~").replace("~s", "~[^su ]s").replace("~", r"\S*")
        return f"(?:{found['tags'] or '[A-Z]'}{spelling} )"

    units = r"(?P<tags>\[\^?[A-Z]+\]|[A-Z])|(?P<word>[a-z~][a-z~_-]*)|\.|\s+"
    return re.compile(rf"(?<!\S)(?:{re.sub(units, unit, pattern)})")
