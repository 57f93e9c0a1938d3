"""Reading a statement, as far as it is about something that is measured."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from autocaption_dagster.measurement.vocabulary import tagged

_LONGEST = 1000
# With any of these, the statement does not assert each of its clauses.
_HEDGED = re.compile(
    r"[?\"“”]|\b(?:or|nor|if|unless|whether|as though|may|might|could|would|perhaps|maybe|except"
    r"|apart from|other than|false|untrue|instead of|rather than|very little|minimal)\b"
)
_JOINTS = re.compile(
    r"((?:(?:[,;:.!]|\b(?:then|before|after(?:wards?| that| which)?|followed by|later|finally"
    r"|next(?=,)"
    r"|until|but|while|as(?! a single| one)|when|with(?= no\b)|(?=without\b)"
    r"|and(?! (?:forth|fro|down|out)\b))\b) ?)+)"
)
_ADJECTIVE_COMMA = re.compile(r"\b((?:an?|one) (?:single|long|slow|quick|smooth|shaky|static)),")
_FRONTED = re.compile(r"^(after|once|before) ([^,]+), ([^.]+)")
_THEN_WITHIN = re.compile(r"(^|, |and )(the (?:camera|scene|shot|view|video)) then\b")
_AFTERWARDS = re.compile(r"\band ([^,.]+) (?:afterwards?|later|after that)\b(?=\.|$)")
_FIRST = re.compile(r"(\bfirst\b[^,.]*?),? and (?!then|down|out)")
_ORDERS = {
    "later": r"then|before|afterward|after (?:that|which)|followed|later|next|finally|until",
    "earlier": r"after",
    "together": r"while|as|when",
}
_WAYS = "left right up down closer further forward backward sideways vertical".split()
_VERBS = "pan tilt zoom glide turn move".split()
_STATES = "one-shot cuts cut change same-view tripod handheld shaky stop still steady".split()
_MANNERS = {"slow", "fast", "smooth", "slight"}
_TIMES = ("always", "mostly", "start", "end", "sometimes")
# "The scene is still" and "the picture moves left" may be about what is in it. These may not.
_OF_ANY_VIDEO = {"pan", "zoom", "one-shot", "cuts", "cut", "change", "tripod", "handheld", "shaky"}

_THING = re.compile(
    r"(?P<subject>(?:an?|the|two|three|some) (?:\w+ ){1,8}?)"
    r"(?:(?:mov|walk|runn?|driv|rid|roll|fl[yi]|swimm?|travel|cross|slid|go)(?:e?s|ing))"
    r"(?: \w+ly)?(?: (?:across|through) the \w+)?"
    r"(?: from (?:the )?(?:left|right) to (?:the )?(?P<across>left|right)\b"
    r"| (?:to |towards? )?(?:the )?(?P<way>left|right)(?:wards?)?$|$)"
)
_NOT_A_THING = re.compile(
    r"\b(?:camera|view|shot|scene|picture|image|video|no|not|never|that|who|which|to|has)\b"
)
_NOTHING_MOVES = re.compile(
    r"(?:nothing(?: at all)?(?: in the (?:video|clip|scene|shot|frame))? (?:moves|is moving)"
    r"|everything (?:is|stays|remains) (?:completely |perfectly )?(?:still|motionless))"
    r"(?: at all)?(?: in the (?:video|clip|scene|shot|frame))?"
)


@dataclass(frozen=True)
class Clause:
    """One thing that a statement says. `what` and the other words are the vocabulary's tags."""

    what: str  # Also "thing travels" and "nothing moves".
    way: str | None = None
    manners: frozenset[str] = frozenset()
    time: str | None = None
    negated: bool = False
    order: str | None = None  # "later" than the clause before, or "together" with it.


@dataclass(frozen=True)
class Claim:
    clauses: tuple[Clause, ...]
    whole: bool  # The clauses are all that the statement says.


def measurable(statement: str) -> bool:
    """Whether it is worth measuring a video to settle the statement."""
    return bool(read(statement).clauses)


@lru_cache(maxsize=4096)
def read(statement: str) -> Claim:
    text = re.sub(r"n['’]t\b", " not", statement.lower())
    text = " ".join(re.sub(r"[-_]", " ", text).split())
    if len(text) > _LONGEST or _HEDGED.search(text):
        return Claim((), False)
    text = _FRONTED.sub(_subject_first, _ADJECTIVE_COMMA.sub(r"\1", text))
    text = _THEN_WITHIN.sub(r"\1then \2", text)
    text = _FIRST.sub(r"\1 then ", _AFTERWARDS.sub(r"then \1", text))
    parts = ["", *_JOINTS.split(text.replace("left and right", "to and fro"))]
    clauses: list[Clause] = []
    whole, subject = True, None
    times: list[str] = []
    joints = ""  # Since the last clause.
    for joint, part in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        tags, joints = list(tagged(part)), joints + joint
        if set(tags) <= {*_TIMES, "video"}:  # "At the end, the camera ..."
            times += [tag for tag in tags if tag in _TIMES]
            continue
        named = next((tag for tag in ("camera", "video") if tag in tags), None)
        if named == "video" and tags[0] != "video":  # "... and then tilts up in the video"
            named = subject or named
        found = _about_camera([*times, *tags], named or subject) or _about_things(part)
        complete = bool(found) and ("unread" not in tags or found[0].what == "nothing moves")
        # Only a clause that was read to its end is sure to lend its subject to the next.
        joined, subject, times = subject is not None, (named or subject) if complete else None, []
        order, joints = _order(joints), ""
        whole &= complete and (joined or not order)
        if found and joined and order == "earlier":
            clauses[-1:] = [found[0], replace(clauses[-1], order="later")]
        elif found:
            clauses += [replace(found[0], order=order if joined else None), *found[1:]]
    return Claim(tuple(clauses), whole and not times and not _order(joints))


def _subject_first(fronted: re.Match[str]) -> str:
    """Turns "After panning, the camera zooms" into "the camera zooms after panning"."""
    joint, one, other = fronted.groups()
    joint = joint.replace("once", "after")
    if "camera" in tagged(other):
        return f"{other} {joint} {one}"
    return f"{one} {'before' if joint == 'after' else 'after'} {other}"


def _order(joint: str) -> str | None:
    return next((order for order, words in _ORDERS.items() if re.search(words, joint)), None)


def _about_camera(tags: list[str], subject: str | None) -> list[Clause]:
    ways = [tag for tag in tags if tag in _WAYS]
    verb = next((verb for verb in _VERBS if verb in tags), "move" if ways else None)
    states = [state for state in _STATES if state in tags]
    manners, negated = _MANNERS.intersection(tags), "not" in tags
    time = next((time for time in _TIMES if time in tags), None)
    if verb and "steady" in states:  # "A steady pan"
        states.remove("steady")
        manners.add("smooth")
    if verb == "move" and not ways and states and states[0] in ("shaky", "handheld"):
        verb = None  # "Shaky movement"
    found = [Clause(state) for state in states]
    if verb:
        found += [Clause(verb, way) for way in dict.fromkeys(ways)] or [Clause(verb)]

    # With no subject, "a pan" may be for frying, and "a cut" on a finger.
    kinds = {clause.what for clause in found}
    of_video = subject == "video" and kinds & _OF_ANY_VIDEO
    stands_alone = (
        "one-shot" in kinds
        or (negated and kinds & {"cut", "zoom"})
        or (negated and ways and kinds & {"pan", "tilt"})
        or (manners and kinds & {"pan", "tilt", "zoom"})
        or (verb == "zoom" and ways)
    )
    if not (subject == "camera" or of_video or stands_alone):
        return []
    if tags.count("not") > 1 or (negated and (len(found) > 1 or manners)):
        return []
    # Words that follow may narrow "is still" or "never pans", but "pans" stays asserted.
    if "unread" in tags:
        if verb in tags and "is" in tags[tags.index(str(verb)) :]:  # "Camera movement is absent"
            return []
        found = [c for c in found if not negated and c.what in (*_VERBS, "cut", "change", "shaky")]
        found = [c for c in found if subject and (c.what != "turn" or subject == "camera")]
    return [replace(c, manners=frozenset(manners), time=time, negated=negated) for c in found]


def _about_things(part: str) -> list[Clause]:
    if _NOTHING_MOVES.fullmatch(part):
        return [Clause("nothing moves")]
    match = _THING.match(part)
    if not match or _NOT_A_THING.search(match["subject"]):
        return []
    return [Clause("thing travels", match["across"] or match["way"])]
