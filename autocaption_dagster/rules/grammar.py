"""Just enough English grammar for captions. Each word has a one-letter tag, so a rule is a regular
expression over tags.

    D determiner   J adjective   j "and" between adjectives   N noun   S possessive   I pronoun
    B is, are   M modal   V other finite verb   U infinitive   G -ing form   E past participle
    R adverb   O of   P other preposition   X there   K who, which   W while, as   & and, then
    ! negation or hedge   | or   , comma   ? anything else
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from autocaption_dagster.rules import words as w

THING = r"(?>D*(?:[JN]*S)?(?:R?Jj*)*N+)"
NOUN_PHRASE = rf"(?>{THING}(?:O{THING})*)"
_LONGEST = 90  # Words. A longer sentence is left untagged, which keeps the time linear.
_CLOSED_CLASSES = {
    "D": "several/many/multiple/various/numerous/a few/her",
    "I": "he/she/it/they/him/them/we/you/i/someone/something/others/each other/itself/himself",
    "B": "is/are/was/were",
    "M": "can/will/must/should",
    "U": "be/been",
    "R": "side by side/one by one/back and forth/up and down/indoors/outdoors/forward/upright/left"
    "/right/upwards/downwards/backwards/sideways",
    "P": "in front of/on top of/next to/close to/out of/away from/such as/up/down/past/atop/amidst"
    "/underneath/during/including/featuring/like",
    "K": "who/which/that",
    "W": "while/as/when/where/whereas/after which",
    "&": "and/but/then/as well as",
    "!": "/".join([*w.NEGATIONS, *w.HEDGES, "as if/as though/if/unless/whether"])
    + "/appears to/appear to/appearing to/appeared to/appears that/looks like/look like",
    "J": "/".join(w.COLOURS),
    "N": "/".join(w.PEOPLE),
    **{",": ",/;", "O": "of", "X": "there", "|": "or", "?": "because/although/until/so/whose"},
}
_TAG_OF_WORD = {word: tag for tag, words in _CLOSED_CLASSES.items() for word in words.split("/")}
_TAG_OF_BRILL = {"DT": "D", "CD": "D", "PRP$": "D", "VBG": "G", "VBN": "E", "VBD": "E", "TO": "P"}
_TAG_OF_BRILL |= {"JJ": "J", "NN": "N", "VB": "V", "RB": "R", "IN": "P", "RP": "P"}
_MARKS = {'^["“].': "N", "n['’]t$": "!", ".['’]s?$": "S", r"^\W": "?"}
_ENDINGS = {r"\w-\w": "J", "ing$": "G", "ed$": "E", "ly$": "R", "ish$": "J"}
_IDIOMS = "|".join(word for word in _TAG_OF_WORD if " " in word)
_WORD = re.compile(rf"""\b(?:{_IDIOMS})\b|"[^"]*"|“[^“”]*”|\w+(?:[-'’./:]\w+)*['’]?|\S""", re.I)
_PARTICLES = (
    "up",
    "down",
    "out",
    "off",
    "away",
    "back",
    "around",
    "after",
    "into",
    "toward",
    "towards",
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

    def split(self, pattern: str) -> list[Phrase]:
        """The groups of a pattern that all the tags match, or none."""
        found = re.fullmatch(pattern, self.tags)
        return [self[slice(*found.span(n + 1))] for n in range(found.re.groups)] if found else []

    def find(self, pattern: str) -> list[Phrase]:
        return [self[slice(*found.span())] for found in re.finditer(pattern, self.tags)]

    @property
    def text(self) -> str:
        return re.sub(" (?=[,;:])", "", " ".join(self.words))

    @property
    def head(self) -> str:
        """The noun that the phrase is about: "bottle" in "a glass bottle of water"."""
        return next((nouns.words[-1].lower() for nouns in self.find("N++(?!S)")), "")

    @property
    def noun(self) -> str:
        """A thing without its determiner and adjectives: "tree branch", "bottle of water"."""
        return " ".join(part.text for part in self.find("(?<=O)D|[NSO]")).lower()

    @property
    def kind_of_thing(self) -> str:
        """The same for "chair", "chairs" and "garden chair"."""
        return _without_s(self.head)

    @property
    def be(self) -> str:
        several = (
            re.match(f"(?:I|{NOUN_PHRASE})(?:,{NOUN_PHRASE})*,?&", self.tags) or self.text == "they"
        )
        return "are" if several or _is_plural(self.head) else "is"

    @property
    def negated(self) -> bool:
        return any(
            word.lower() in w.NEGATIONS or word.endswith(("n't", "n’t")) for word in self.words
        )

    @property
    def is_there(self) -> str:
        return f"There {self.be} {self.indefinite(self.noun)}."

    def among(self, nouns: frozenset[str]) -> bool:
        return self.head in nouns or self.kind_of_thing in nouns

    def indefinite(self, name: str) -> str:
        if _is_plural(self.head) or self.head in w.MASS:
            return name
        return f"{'an' if re.match('[aeio]|u(?!ni|s[eu]|t[ei])', name) else 'a'} {name}"


def sentences(text: str) -> list[str]:
    parts = re.split(r'(?<=[^\W\d][.!?])\s+|(?<=[.!?]["”])\s+|(?<=\w\d[.!?])\s+|\n+', text)
    return [part.strip() for part in parts if re.search(r"[^\W\d]{2}", part)]


@lru_cache(maxsize=4096)  # Each role that rules play reads the same points.
def parse(sentence: str) -> Phrase:
    """Gives each word its commonest tag, corrected by its neighbours."""
    words = _WORD.findall(sentence.rstrip(".! "))
    if words and words[0][1:] == words[0][1:].lower():
        words[0] = words[0].lower()
    if len(words) > _LONGEST:
        return Phrase(tuple(words), "?" * len(words))
    lower = [word.lower() for word in words]
    alone, tags = "".join(map(_tag_alone, lower)), ""
    for at, tag in enumerate(alone):
        tags += _tag_in_context(tag, lower, tags, alone[at + 1 :])
    return Phrase(tuple(words), tags)


def base_form(verb: str) -> str | None:
    """The plain form of a verb in the present tense, or None if no verb is spelt so."""
    stem = "have" if verb == "has" else _without_s(verb)
    spellings = (stem, stem.removesuffix("e"), stem + stem[-1:], stem[:-2] + "y")
    inflects = stem in _lexicon() and any(f"{each}ing" in _lexicon() for each in spellings)
    return stem if inflects or _lexicon().get(stem) == "VB" else None


def is_past(verb: str) -> bool:
    return verb in ("was", "were") or _tag_alone(verb) == "E"


def _is_plural(noun: str) -> bool:
    return noun in ("people", "men", "women", "children", "feet") or _without_s(noun) != noun


def _without_s(word: str) -> str:
    if not word.endswith("s") or word.endswith(("ss", "us", "is", "lens")):
        return word
    stems = (re.sub("(?<=..)ies$", "y", word), re.sub("(?<=[hsxo])es$", "", word), word[:-1])
    return next((stem for stem in stems if stem != word and stem in _lexicon()), word[:-1])


@cache
def _lexicon() -> dict[str, str]:
    """Brill's commonest tag of each word. TextBlob ships it, and takes 2 s to import."""
    file = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.split() for line in file.read_text(encoding="utf-8").splitlines())
    return {word: tag for word, tag, *_ in (f for f in lines if len(f) > 1 and f[0] != ";;;")}


def _tag_alone(word: str) -> str:
    if word in _TAG_OF_WORD:
        return _TAG_OF_WORD[word]
    brill = "VB" if _lexicon().get(_without_s(word)) == "VB" else _lexicon().get(word)
    for pattern, tag in _MARKS.items() if brill else (_MARKS | _ENDINGS).items():
        if re.search(pattern, word):
            return tag
    return _TAG_OF_BRILL.get(brill or "NN") or _TAG_OF_BRILL.get(str(brill)[:2], "?")


def _tag_in_context(tag: str, words: list[str], before: str, after: str) -> str:
    previous, word, following = ["", *words, ""][len(before) : len(before) + 3]
    predicative = re.search("(?<!X)BR*(?:J[JjR]*)?$", before)
    if tag in ",&" and re.search("Jj?$", before) and re.match("&?R?J|EN", after):
        return tag if predicative and re.match("[,&JE]*N", after) else "j"
    if tag == "D" and word not in ("a", "an", "the"):
        counts = re.match("R?[DJNS]|[GE]J*N|V(?![DI])", after) or following == "back"
        return (
            "D"
            if counts or (word in ("his", "its", "their") and after[:1] in ("R", "G", "E", "V"))
            else "I"
        )
    if word == "then" and re.search("(?:^|[,&W])[^BV,&W]*[NI]$", before) and after[:1] in "VNE":
        return "R"
    if word in ("light", "dark") and re.match("J|&J", after) and following != "or":
        return "J"
    infinitive = previous == "to" and word not in ("right", "left", "side", "front", "back", "top")
    if (infinitive or re.search("[M!]R*$", before)) and tag in "VN" and base_form(word) == word:
        return "U" if tag == "V" or after[:1] not in ("N", "J") else tag
    if tag in "VGEJR" and re.search("(?:[DSO]|XB|PJ|^J)[Jj]*$", before) and not predicative:
        if tag == "R" and (after[:1] in ("J", "E") or before[-1] == "B"):
            return tag
        modifies = re.match("[,&]*R?[JNGE]|V" if tag == "J" else "[JN]|V(?![DI])", after)
        return "J" if modifies and tag != "V" else "N"  # "a glowing sign", "a drawing"
    if tag in "GE" and re.search("(?:^|[NE]P|j|V)$", before) and re.match("N(?!O)", after):
        return "J"  # "with glowing eyes"
    if tag == "G" and before.endswith("N") and after[:1] == "N" and previous not in w.PEOPLE:
        return tag if _is_plural(previous) or _is_plural(following) or following in w.MASS else "N"
    if (
        tag in "NJ"
        and word.endswith("ing")
        and (base_form(word[:-3]) or base_form(word[:-3] + "e"))
    ):
        acts = predicative or previous in w.PEOPLE or after[:1] in ("D", "I")
        return "G" if acts else tag
    if tag in "NVEJ" and _is_finite(tag, words, before, after):
        return "V"
    return "N" if tag == "V" else tag


def _is_finite(tag: str, words: list[str], before: str, after: str) -> bool:
    """Tells "the dog barks" from "the city lights", and "a man dressed" from "a man jumped"."""
    previous, word, following = ["", *words, ""][len(before) : len(before) + 3]
    has_object = after[:1] in ("D", "I")
    if (tag != "E" and not base_form(word)) or (tag == "J" and not has_object):
        return False
    if word in ("has", "have", "had") or re.search("(?:K|(?:^|[,&W])I)R*$", before):
        return True
    verbs = [words[found.start()] for found in re.finditer("[BV]", before)]
    past = _lexicon().get(word) == "VBD" or (bool(verbs) and is_past(verbs[-1]))
    sure = has_object or following in _PARTICLES or before.endswith("R")
    if re.search("[,&]R*$", before) and verbs:  # A second predicate has the form of the first.
        if tag == "E":
            return has_object or (past and is_past(verbs[-1]) and verbs[-1] not in ("was", "were"))
        singular = verbs[-1].endswith("s")
        agrees = (
            singular if _is_plural(word) else not singular and not re.search("U[^BV]*$", before)
        )
        in_list = before.rstrip(",&").endswith("N") and previous != "then"
        acts = verbs[-1] not in ("is", "are", "has", "have", "shows", "features", "includes")
        likely = not in_list or (
            acts and (tag == "V" or following == "to" or word not in _lexicon())
        )
        return agrees and (sure or (likely and not re.match("[BVO]", after)))
    # Otherwise it must follow a subject that still lacks a verb, perhaps past a relative clause.
    subject = re.search(
        "(?:^[^BVM]*K[^BV]*[BV]|^|(?<=[,&W]))[^BVMU,&W]*[NI]P?R*$|^[^BV]*,$", before
    )
    if not subject or re.match("[BVMO]", after) or before.endswith("P"):
        return False
    last_chance = not re.match("[^,&WK]*[BV]", after)
    if tag == "E":
        return has_object or (past and last_chance and all(map(is_past, verbs[-1:])))
    if not _is_plural(word):
        several = "&" in before or any(map(_is_plural, words[subject.start() : len(before)]))
        only_verb = _is_plural(previous) and not verbs and last_chance
        return has_object or (tag == "V" and several) or only_verb
    singular = words[subject.start()] in ("a", "an", "another") and "P" not in subject[0]
    only_verb = not verbs and last_chance and before[0] == "D" and not _is_plural(previous)
    return (
        sure
        or only_verb
        or singular
        or previous in w.PEOPLE | {"camera"}
        or (tag == "V" and last_chance)
    )
