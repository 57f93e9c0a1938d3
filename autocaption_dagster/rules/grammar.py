"""Just enough English grammar for captions: word classes, and phrases made of them.

Each word and each phrase has a one-letter class, so a rule is a regular expression over classes.

    D determiner   J adjective   N noun     B is, are   V other finite verb   G -ing form
    E participle   R adverb      O of       P other preposition               X there
    I it, they     , and, comma  ? other    T thing (noun phrase)             Q adjectives alone
"""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from autocaption_dagster.rules import words as w

_PREPOSITIONS = (
    "in front of|on top of|next to|close to|out of|away from|(?:to|on) the (?:left|right) of|"
    "in the (?:center|middle) of"
)
_WORD = re.compile(
    rf'"[^"]*"|\b(?:{_PREPOSITIONS}|side by side|hard hat)\b|\w+(?:[-\'’]\w+)*\'?|[,;:]', re.I
)
_CLASS_OF_TAG = {
    **dict.fromkeys(["DT", "CD", "PRP$"], "D"),
    **dict.fromkeys(["JJ", "JJR", "JJS"], "J"),
    **dict.fromkeys(["NN", "NNS", "NNP", "NNPS"], "N"),
    **dict.fromkeys(["VB", "VBP", "VBZ"], "V"),
    **{"VBG": "G", "VBN": "E", "VBD": "E", "RB": "R", "IN": "P", "TO": "P", "RP": "P"},
}
_NOUNS = w.CLOTHES | w.BODY | w.PEOPLE | w.SCENERY | w.FRAMING | w.GENERIC | w.MASS
_CLASS_OF_WORD = {
    **dict.fromkeys(_NOUNS | w.ING_NOUNS | {"can", "stream", "plus"}, "N"),
    **dict.fromkeys(w.COLOURS | {"even", "still", "upright", "open", "plain", "round"}, "J"),
    **dict.fromkeys(["several", "many", "multiple", "various", "numerous"], "D"),
    **dict.fromkeys(["and", "then", "while", "but", "where", "as", ",", ";", ":"], ","),
    **dict.fromkeys(["indoors", "outdoors"], "R"),
    **dict.fromkeys(["it", "he", "she", "they"], "I"),
    **dict.fromkeys(["up", "down", "amidst", "atop", "underneath", "past"], "P"),
    **{"is": "B", "are": "B", "of": "O", "there": "X", "side by side": "R", "hard hat": "N"},
    **dict.fromkeys([*w.NEGATIONS, "or", "that", "if", "whether"], "?"),
}
_THING = r"D*(?:R?J(?:,*R?J)*)?N+"
_PHRASE = re.compile(rf"(?P<T>{_THING}(?:O{_THING})*)|(?P<Q>R?J(?:,+R?J(?!,*J*N))*)|,+|.")
_OPEN_THING = "D|(?<!B)(?<!BR)J|XBJ"  # A noun phrase has begun, and has no noun yet.
# A word's class, the classes before and after it, and its class then. The first that fits counts.
_CORRECTIONS = [
    ("GE", f"^|{_OPEN_THING}|XB|[^GEV]P|J,", "J*N", "J"),  # "a glowing sign"
    ("E", ",", "J*N", "J"),  # "a roof and closed shutters"
    ("GV", f"{_OPEN_THING}|O|XB", "", "N"),  # "a drawing", "green leaves"
    ("V", "P", "", "N"),  # "with leaves"
    ("J", "DJ*", "(?!V|,*R?[JNGE])", "N"),  # "an orange"
]
_POSSESSIVE = re.compile("['’]s?$")
_IRREGULAR_PLURALS = ("people", "men", "women", "children", "feet", "teeth", "mice")
_NUMBERS = ("two", "three", "four", "five", "six")


@dataclass(frozen=True)
class Phrase:
    kind: str
    words: tuple[str, ...]
    classes: str

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def _core(self) -> list[tuple[str, str]]:
        return list(zip(self.words, self.classes.partition("O")[0], strict=False))

    @property
    def determiner(self) -> str:
        return " ".join(word for word, kind in self._core if kind == "D")

    @property
    def count(self) -> str | None:
        return next((word for word in self.determiner.split() if word in _NUMBERS), None)

    @property
    def adjectives(self) -> list[str]:
        """A mix of colours, or a shade, is one adjective: "black and white", "dark blue"."""
        found: list[str] = []
        previous = ""
        for word, kind in self._core:
            if kind == "J" and word in w.COLOURS and previous in w.COLOURS:
                found[-1] += f" and {word}"
            elif kind == "J" and word in w.COLOURS and previous in ("dark", "light", "pale"):
                found[-1] += f" {word}"
            elif kind == "J":
                found.append(word)
            previous = word if kind == "J" else previous
        return found

    @property
    def noun(self) -> str:
        """A thing without its determiner and adjectives: "tree branch", "bottle of water"."""
        nouns = [word for word, kind in self._core if kind == "N"]
        rest = list(zip(self.words, self.classes, strict=True))[len(self._core) :]
        return " ".join(nouns + [word for word, kind in rest if kind in "ODN"])

    @property
    def last_noun(self) -> str:
        return self._core[-1][0].split()[-1]

    @property
    def kind_of_thing(self) -> str:
        """The same for "chair", "chairs" and "garden chair"."""
        return _singulars(self.last_noun)[-1]

    @property
    def plural(self) -> bool:
        word = self.last_noun
        return word in _IRREGULAR_PLURALS or (
            word.endswith("s") and not word.endswith(("ss", "us", "is", "lens"))
        )

    def among(self, nouns: frozenset[str]) -> bool:
        return self.kind == "T" and not nouns.isdisjoint(_singulars(self.last_noun))

    def indefinite(self, name: str) -> str:
        if self.plural or self.last_noun in w.MASS:
            return name
        return f"{'an' if re.match('[aeio]|u(?!ni|s[eu]|t[ei])', name) else 'a'} {name}"

    @property
    def be(self) -> str:
        return "are" if self.plural else "is"

    @property
    def has(self) -> str:
        return "have" if self.plural else "has"

    @property
    def is_there(self) -> str:
        return f"There {self.be} {self.indefinite(self.noun)}."


def sentences(text: str) -> list[str]:
    parts = re.split(r'(?<=[^\W\d][.!?])\s+|(?<=[.!?]["”])\s+|(?<=\w\d[.!?])\s+|\n+', text)
    return [part.strip() for part in parts if re.search(r"[^\W\d]{2}", part)]


def phrases(sentence: str) -> list[Phrase]:
    return list(_parsed(sentence))


@lru_cache(maxsize=4096)  # Each role that rules play reads the same points.
def _parsed(sentence: str) -> list[Phrase]:
    words = [word if word[0] == '"' else word.lower() for word in _WORD.findall(sentence)]
    classes = _classify(words)
    return [
        Phrase(found.lastgroup or found[0][0], tuple(words[slice(*found.span())]), found[0])
        for found in _PHRASE.finditer(classes)
    ]


def shape(parts: list[Phrase]) -> str:
    return "".join(part.kind for part in parts)


def base_form(verb: str) -> str | None:
    """The plain form of a verb in the present tense, or None if no verb is spelt so."""
    if verb == "has":
        return "have"
    for stem in _singulars(verb)[1:] or [verb]:
        spellings = (stem, stem.removesuffix("e"), stem + stem[-1:], stem[:-2] + "y")
        if stem in _lexicon() and any(f"{spelling}ing" in _lexicon() for spelling in spellings):
            return stem
    return None


def _singulars(word: str) -> list[str]:
    if not word.endswith("s") or word.endswith("ss"):
        return [word]
    if word.endswith(("ches", "shes", "sses", "xes", "oes")):
        return [word, word[:-2], word[:-1]]
    return [word, word[:-1], *([word[:-3] + "y"] if word.endswith("ies") else [])]


@cache
def _lexicon() -> dict[str, str]:
    """Brill's commonest tag of each word. TextBlob ships it, and takes 2 s to import."""
    file = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    lines = (line.split() for line in file.read_text(encoding="utf-8").splitlines())
    return {word: tag for word, tag, *_ in (f for f in lines if len(f) > 1 and f[0] != ";;;")}


def _class_alone(word: str) -> str:
    if word in _CLASS_OF_WORD:
        return _CLASS_OF_WORD[word]
    if word.endswith(("n't", "n’t")):
        return "?"
    if word[0] == '"' or _POSSESSIVE.search(word):
        return "N"
    if " " in word:
        return "P"
    if word.endswith("ing") and re.search("[aeiouy].*ing$", word) and "-" not in word:
        return "J" if _lexicon().get(word) == "JJ" else "P" if word == "during" else "G"
    if word in _lexicon():
        return _CLASS_OF_TAG.get(_lexicon()[word], "?")
    if "-" in word:
        return "J"
    endings = {"ed": "E", "ly": "R", "ish": "J", "cal": "J"}
    return next((kind for ending, kind in endings.items() if word.endswith(ending)), "N")


def _classify(words: list[str]) -> str:
    """Each word's commonest class, corrected by its neighbours."""
    alone = "".join(map(_class_alone, words))
    done = ""
    for i, kind in enumerate(alone):
        done += _in_context(kind, words[i - 1] if i else "", words[i : i + 2], done, alone[i + 1 :])
    return done


def _in_context(kind: str, previous: str, words: list[str], before: str, after: str) -> str:
    word, following = words[0], words[-1]
    if word in w.MATERIALS and re.match("J*N", after):  # "a glass door"
        return "J"
    if word == "light" and following in w.COLOURS:  # "light blue"
        return "J"
    if word == "to" and after.startswith(("V", "N")) and base_form(following) == following:
        return "?"  # An infinitive says what is meant to happen, not what does.
    if kind in "JGE" and _POSSESSIVE.search(previous):  # "the car's folded roof" is one name.
        return "N"
    if word in w.ING_NOUNS and before.endswith("N") and previous.endswith("s"):
        return "G"  # "lines marking the road"
    if word == "of" and previous == "made":
        return "P"
    if word == "one" and re.match("J*N", after):
        return "D"
    if word in ("has", "have"):
        return kind
    if kind == "V" and previous in ("has", "have"):  # "has leaves"
        return "N"
    if kind == "N" and _acts_as_verb(word, previous, before, after):
        return "V"
    for was, looks_back, looks_ahead, becomes in _CORRECTIONS:
        if kind in was and re.search(f"(?:{looks_back})$", before) and re.match(looks_ahead, after):
            return becomes
    return kind


def _acts_as_verb(word: str, previous: str, before: str, after: str) -> bool:
    """Tells "the rabbit crawls out" from "the city lights are bright"."""
    if base_form(word) is None or re.match("[BVOE]", after) or _POSSESSIVE.search(previous):
        return False
    if re.search("V[^B]*,$", before):  # "stands up, and raises a paw"
        return word.endswith("s") and after.startswith("D")
    verbless = re.search("(^|,)[^,BV]*[NI]$", before) and not re.match("[^,]*[BV]", after)
    agrees = word.endswith("s") != (previous.endswith("s") or previous in _IRREGULAR_PLURALS)
    in_a_list = re.search("[BV]", before) and not after.startswith(("D", "P"))
    return bool(verbless and agrees and not in_a_list)
