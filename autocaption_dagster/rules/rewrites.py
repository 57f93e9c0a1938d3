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
VERB = "R* (?:[BVM] | (?!not) Z U)"
SUBJECT = f"(?:(?:{NP} | I) (?:(?:C {NP})+ C? A {NP})? (?:[^BVMWKCQZX]*? [^BVMWKCQZXA])??)"
_FILM = "(?:video|clip|scene|sequence|frame~|image~|picture|shot|footage|camera|screen|view)"
_VIDEO = f"(?:the|this) (?:[JD] | series O)? (?!camera|screen) {_FILM}"
_SHOWS = "(?:shows|features|captures|showcases|depicts|displays|includes|(?:begins|starts) with)"
_WHEN = "(?:at|in|near|after) D J? (?:start|beginning|end|time|moment|meantime)"
_AFFIRMS = f"(?!.* (?!{any_of(w.HEDGES)}) Z)"
_CLAUSE = f"(?:{SUBJECT} | X) R* [BVM] (?:(?!that) [^Z])*?"
_MORE = "[^BVMKWZQ]*?"  # More of the same predicate.
_ITEM = f"(?=(?!the|his|her|its|their) D | [JLN]* {PLURAL}) {NP}"  # Not "tie" in "a hat and tie".
_PERSON = f"D* [JL]* {PERSON}"
_BODY = any_of(w.BODY | {f"{part}s" for part in w.BODY})
# In "drops a jar, causing a mess" it is the dropping that causes it, and not the subject.
_RESULT = "(?:caus~|mak~|creat~|result~|lead~|allow~|send~|leav~|reveal~|show~|giv~|add~|bring~)"
# A participle after a comma may belong to the subject, or to any other doer before it.
_ONE_DOER = f"(?![DJN]* {_FILM}) (?![^BV]* [BV] [^C]* (?:{PERSON} | him | her | them | N [GE]))"
# Where a verb may have been taken for a noun: "sits, smiles", "and the keeper dives".
_HIDDEN_CLAUSE = "(?:C (?:[DI] | ~s) | A D [JN]* N ~s)"
_OPEN_LIST = f"R* [BV] [^BV]* C {NP} C A {VERB}"  # "wears a hat, boots, and waves"
# "picks up and throws a ball"
_SHARED_OBJECT = "[BVM] G? (?:up|out|off)? A [VG] (?:up|out|off)? (?:I | a|an|the)"

# The first rule whose results all read as clauses is applied, and then each result is cut in turn.
# 0 is the writer's whole clause, which is not cut again.
CUTS = _rules(f"""
    # Talk about the video
    (?:(?:R | first|next|later|overall | following I | {_WHEN}) C | then C?) (.+) => 1
    {_AFFIRMS} (?:(?:in|from|throughout|at D N O) {_VIDEO} | in the screen | as {_VIDEO} ~s) C (.+)
        => 1
    {_AFFIRMS} ({NP} | X B {NP}) in {_VIDEO} ([BV] .* | ) => 1 2
    ([^Z]* B) (?:also | (?:seen|shown) (?=G)) (.+) => 1 2
    (?:(?:{_VIDEO} | the setting) {_SHOWS} | we see | the main N is) ({_ITEM} .* | {NP} G .*)
        => there be 1
    the (background|foreground) {_SHOWS} ({_ITEM} .*) => in the 1 , there be 2
    X B a J? close-up N? O ({_ITEM} .*) => there be 1; the shot is a close-up
    X B a J? (?:view|scene|shot) O ({_ITEM} .*) => there be 1
    # Fragments, and a place that comes first
    (?![JLDN]* {PLURAL}) ((?=a|an) {NP} (?:[PGE] [^BVMZ]*)?) => there be 1
    ((?:P {NP})+) C X B ({_ITEM}) ((?:with|in|wearing) [^Z]*) => there be 2 1; there be 2 3
    {_AFFIRMS} ((?:P {NP})+) C ((?:{SUBJECT} | X) R* [BVM] {_MORE})
        ((?:C (?:[GZ] | with) | [CA]+ {SUBJECT}? {VERB} | C? W) .* | ) => 2 1 3
    # Clauses
    ({NP}) C? K ({VERB} [^BVMK]*? [^BVMKCAR]) C? ({VERB} .*) => 1 2; 1 3
    ({NP}) C ([GE] [^BVMC]*) C ({VERB} .*) => 1 be 2; 1 3
    ({_CLAUSE}) (?:C? W | C? but | [CA] [CA]+) R* ((?:{SUBJECT} | X) {VERB} .*) => 1; 2
    (?!.* A [PG] [^BVC]* C {SUBJECT} {VERB}) ({_CLAUSE}) [CA] ((?=[DIXJ]) [^CAWKBV]+ {VERB} .*)
        => 1; 2
    (?![DJN]* {_FILM} [BV] [^BV]* N G) ({SUBJECT}) (?!R* {_SHARED_OBJECT} | {_OPEN_LIST})
        (R* [BVM] (?:(?!{_HIDDEN_CLAUSE}) [^BVMKWZQ])*?) [CA]+ (?!(?=V) ~s E) ({VERB} .*)
        => 1 2; 1 3
    # Participles and tails
    (?:after|while)? (G [^BVMCZ]+) C (({SUBJECT}) R* [BV] [^Z]*) => 3 be 1; 2
    (X B {_MORE}) C ((?:transitioning|focusing) .+) => 1; the scene is 2
    ({_CLAUSE}) C (?:(?={any_of(w.HEDGES)}) Z | R* (?=G) {_RESULT}) .+ => 1; 0
    ({_CLAUSE}) C with ((?!I | each | both) {NP}) (?!being|having)
        (R* [GE] (?:[^BVA]* | [^BVDN]*)) => 1; 2 be 3
    ({_CLAUSE}) C (?:with|featuring) (?!. having) ({_ITEM} (?:[PCA] [^BVGE]*)?) => 1; there be 2
    X B ({NP}) ((?:with {_MORE})? | (?:[PGE] (?:(?!{PERSON}) [^BVMKWZQC])*?))
        C (R* (?:G | E P) [^BVM]+) => there be 1 2; 1 be 3
    {_ONE_DOER} (?!.* C {NP} [GE]) ({SUBJECT}) (R* [BV] [^BVMKWZQC]*?) C (R* G [^BVM]+)
        => 1 2; 1 be 3
    (?!.* {_SHARED_OBJECT}) ({SUBJECT}) (B R* G (?:(?!with) [^BVMKWZQGU])*?) C? A+ (R* G [^BVM]+)
        => 1 2; 1 be 3
    ({_CLAUSE}) C with .+ => 1; 0
    # Lists
    X B ({_PERSON} (?:A {_PERSON} | wearing {NP} (?:A {NP})?)) (R* G [^BVMZC]*) => 1 be 2
    X B (?!{_PERSON} in) ({NP} (?:(?!with|between) [PDJLN])*?) [CA]+ ({_ITEM} [^BVMY]*)
        => there be 1; there be 2
    X B ({NP} | (?={_PERSON} | .* {_BODY} [GE]) {NP} P {NP} (?:A {NP})?) (?!.* (?:C | A {NP} G))
        (R* (?:G | E P) {_MORE}) => 1 be 2
    ({NP}) (with|in|wearing) ({NP}) A (?!{_PERSON}) ({_ITEM}) ((?=~s) [BV] .*)
        => there be 1 2 3; there be 1 2 4; 1 5
    (X B {NP} with) ({NP}) [CA]+ ((?=[DJLN]* {_BODY}) {_ITEM} (?:[PCA] [^BVMYGE]*)?)
        => 1 2; 1 3
    (X B {NP} with {NP}) [CA]+ ({_ITEM} (?:[PCA] [^BVMY]*)?) => 1; there be 2
    ({NP}) (B (?:(?:{COLOUR} L?)+ | (?![DJLN]* (?:{COLOUR}|color) with) (?=a|an) {NP}))
        with ({_ITEM} [^BVMZGE]*) => 1 2; 1 have 3
    ({SUBJECT} (?:has|have|wears|wear|B wearing)) ({NP}) [CA]+ (?!{_PERSON}) ({_ITEM} [^BVMY]*)
        => 1 2; 1 3
    (?!.* {COLOUR} L .* {COLOUR}) ({SUBJECT} B) (J+) L+ (J [JL]*) => 1 2; 1 3
""")
