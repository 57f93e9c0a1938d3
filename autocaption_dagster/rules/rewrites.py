"""How sentences are cut. Each rule is a pattern (see `grammar`), and after `=>` the statements that
say the same. A number stands for a group of the pattern, and `be` agrees with its subject.

A negation or a hedge stays with the rest of its sentence, or of its relative clause.
"""

import re

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import NP, PERSON, PLURAL, any_of


def _rules(text: str) -> list[tuple[str, list[str]]]:
    rules = re.findall(r"(?s)(.+?)=>([^\n]+)", re.sub("#.*", "", text))
    return [(" ".join(pattern.split()), results.split(";")) for pattern, results in rules]


COLOUR = any_of(w.COLOURS)
HAS = "(?:has | have | wears | wear | B wearing)"
_BODY = f"(?:[DJLN]* {any_of(w.BODY | {f'{part}s' for part in w.BODY})} (?!N))"
_VIDEO = (
    "(?:the|this) (?:[JD] | series O)? (?:video|clip|scene|sequence|frame~|image~|picture|shot)"
)
_SHOWS = "(?:shows|features|captures|showcases|depicts|displays|includes|(?:begins|starts) with)"
_AFFIRMS = f"(?!.* (?!{any_of(w.HEDGES)}) Z)"
_VERB = "R* (?:[BVM] | (?!not) Z U)"
_SUBJECT = f"(?:(?:{NP} | I) (?:(?:C {NP})+ C? A {NP})? (?:[^BVMWKCQZX]*? [^BVMWKCQZXA])??)"
_CLAUSE = f"(?:{_SUBJECT} | X) R* [BVM] (?:(?!that) [^Z])*?"
_MORE = "[^BVMKWZQ]*?"  # More of the same predicate.
_ITEM = f"(?=(?!the) D | [JLN]* {PLURAL}) {NP}"  # In "a shirt and tie", "tie" cannot stand alone.
_PERSON = f"D* [JL]* {PERSON}"

# The first rule that fits is applied, and then the rules are tried on each of its results.
CUTS = _rules(f"""
    # Talk about the video
    (?:(?:R|first|next|later|overall|following I) C | then C?) (.+) => 1
    {_AFFIRMS} (?:(?:in|throughout|at D N O) {_VIDEO} | as {_VIDEO} ~s) C (.+) => 1
    {_AFFIRMS} ({NP} | X B {NP}) in {_VIDEO} ([BV] .* | ) => 1 2
    ([^Z]* B) (?:also | (?:seen|shown) (?=G)) (.+) => 1 2
    (?:(?:{_VIDEO} | the setting) {_SHOWS} | we see | the main N is) ({_ITEM} .* | {NP} G .*)
        => there be 1
    the (background|foreground) {_SHOWS} ({_ITEM} .*) => in the 1 , there be 2
    X B a J? close-up N? O ({_ITEM} .*) => there be 1; the shot is a close-up
    X B a J? (?:view|scene|shot) O ({_ITEM} .*) => there be 1
    # Fragments, and a place that comes first
    (?![JLDN]* {PLURAL}) ((?=a|an) {NP} (?:[PGE] [^BVMZ]*)?) => there be 1
    ((?=D) {NP}) (G [^BVMZ]+) => 1 be 2
    {_AFFIRMS} ((?:P {NP})+) C ({_CLAUSE}) ((?:C (?:[GZ] | with) | [CA]+ {_VERB} | C? W
        | C A {NP} [BV]) .* | ) => 2 1 3
    # Clauses
    ({NP}) C? K ({_VERB} [^BVMK]*? [^BVMKCAR]) C? ({_VERB} .*) => 1 2; 1 3
    ({NP}) C ([GE] [^BVMC]*) C ({_VERB} .*) => 1 be 2; 1 3
    ({_CLAUSE}) (?:C? W | C? but | [CA] [CA]+) R* ((?:{_SUBJECT} | X) {_VERB} .*) => 1; 2
    ({_CLAUSE}) [CA] (?!D [JLN]* (?!{PLURAL}) N (?:are | were | (?!~s|~ed) V))
        ((?=[DIXJ]) [^CAWKBV]+ {_VERB} .*) => 1; 2
    ({_SUBJECT}) (R* [BVM] (?![^BV]* C {NP} C A {_VERB}) {_MORE}) [CA]+ ({_VERB} .*) => 1 2; 1 3
    ((?:{_SUBJECT} | X) [BV] G? P* (?:a|an|the) ({NP})) C? K (R* [BV] [^BVM]*) => 1; the 2 3
    # Participles and tails
    (?:after|while)? (G [^BVMCZ]+) C (({_SUBJECT}) R* [BV] [^Z]*) => 3 be 1; 2
    ({_CLAUSE}) C ((?:suggesting|indicating|implying|creating) .+) => 1; the scene is 2
    ({_CLAUSE}) C ((?:leading to | resulting in) .+) => 1; this is 2
    (X B {_MORE}) C ((?:transitioning|focusing|showing|capturing|revealing) .+)
        => 1; the scene is 2
    ({_CLAUSE}) C ((?:possibly|probably|likely|perhaps) [^BVG]+) => 1; this is 2
    ({_CLAUSE}) C (?:with|featuring) (?!. having) ({_ITEM} [^BV]*) => 1; there be 2
    ({_CLAUSE}) C with ({NP}) (?!being) (R* [GEP] [^BV]*) => 1; 2 be 3
    X B ({NP}) ({_MORE}) C (R* (?:G | E P) [^BVM]+) => there be 1 2; 1 be 3
    (?!{_VIDEO} | the camera [^C]* {PERSON}) (?!.* C {NP} [GE]) ({_SUBJECT}) (R* [BV] {_MORE})
        (?:C | C? while) (R* G [^BVM]+) => 1 2; 1 be 3
    (?!.* with {NP} A G N) ({_SUBJECT}) (B R* G [^BVMKWZQGU]*?) C? A+ (R* G [^BVM]+)
        => 1 2; 1 be 3
    # Lists
    X B ({_PERSON} (?:A {_PERSON} | wearing {NP} (?:A {NP})?)) (R* G [^BVMZC]*) => 1 be 2
    X B (?!{_PERSON} in) ({NP} (?:(?!with|between) [PDJLN])*?) [CA]+ ({_ITEM} [^BVMY]*)
        => there be 1; there be 2
    X B ({NP} {_MORE}) (?:C A? | A (?={_PERSON})) ({_ITEM} G [^BVMY]*) => there be 1; there be 2
    X B ({NP} | (?={_PERSON} | .* {_BODY} [GE]) {NP} P {NP} (?:A {NP})?) (?!.* (?:C | A {NP} G))
        (R* (?:G | E P) {_MORE}) => 1 be 2
    ({NP}) with ({NP}) A ({_ITEM}) ((?=~s) [BV] .*) => there be 1 with 2; there be 1 with 3; 1 4
    (X B {NP} with) ({NP}) [CA]+ ((?={_BODY}) {_ITEM} (?:[PCA] [^BVMYGE]*)?) => 1 2; 1 3
    (X B {NP} with {NP}) [CA]+ ({_ITEM} (?:[PCA] [^BVMY]*)?) => 1; there be 2
    ({NP} B) (?![DJLN]* (?:{COLOUR}|color) with) ((?=a|an) {NP}) (with [^BVMZ]*)
        => 1 2; there be 2 3
    ({NP}) (B (?:{COLOUR} L?)+) (with {_ITEM} [^BVMZ]*) => 1 2; there be 1 3
    ({_SUBJECT} {HAS}) ({NP}) [CA]+ (?!{_PERSON}) ({_ITEM} [^BVMY]*) => 1 2; 1 3
    (?!.* {COLOUR} L .* {COLOUR}) ({_SUBJECT} B) (J+) L+ (J [JL]*) => 1 2; 1 3
""")

# Applied in turn, these leave out the phrases of a clause that are likeliest to be wrong.
TRIMS = _rules(f"""
    ({NP}) [PGE] (?:[^BVMA]*? | [^BVM]*? (?=R* (?=~s) [BV])) (R* [BV] .*) => 1 2
    ([^BV]+ [BV] R* [GE]? R* (?:{NP}? (?!with) P+ {NP} | {NP} (?=[CGE] | with)
        | J [JL]* (?=[CA] | with)))
        (?!to|into|onto|toward~|from|by) (?:C? [PGE] [^ZYU]* | C [WZ] .* | A Z .*) => 1
""")

# What a subject says by itself.
ASIDES = _rules(f"""
    ({NP} (?:with|in) {NP}) (?:A {NP})? R* [BV] [^Z]* => there be 1
    ({NP}) ([GE] [^BVMAZY]* N) R* [BV] [^Z]* => 1 be 2
""")
