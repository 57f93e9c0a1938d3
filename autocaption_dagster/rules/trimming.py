"""Shorter forms of a sentence, each of which is still a sentence."""

from autocaption_dagster.rules import words as w
from autocaption_dagster.rules.grammar import any_of, parse

# What a writer makes of a scene, where no video could show it: ", creating a calm mood".
_COMMENT = f"{any_of(w.HEDGES)} | C R* {w.COMMENTING} | (?:atmosphere | mood | ambiance)"
_CAMERA_MOVEMENT = """(?:mov~ | pan~ | tilt~ | zoom~ | follow~ | track~ | pull~ | shak~ | circl~
    | rotat~ | cut~ | switch~ | shift~ | alternat~ | transition~
    | still | stay~ | remain~ | holds | stat~)"""


def trims(sentence: str) -> list[str]:
    """The sentence and its beginnings, the longest first, less those with a guess or a comment."""
    phrase = parse(sentence.rstrip("."))
    found = [] if phrase.find(_COMMENT) else [sentence]
    for end in range(len(phrase) - 1, 0, -1):
        start, rest = phrase[:end], phrase[end:]
        at_a_joint = rest.match("(?:C A? (?![DJN]) | C A (?=[DJN]+ [BV]) | A? W | A R* [VZ]) .*")
        whole = start.match("(?!W) .* (?:[BV] .* [NJEGR] | V)")
        if at_a_joint and whole and not start.find(_COMMENT):
            found.append(f"{start.text[0].upper()}{start.text[1:]}.")
    return found


def leans_on_the_last(sentence: str) -> bool:
    """Whether it makes no sense without the sentence before it."""
    opening = "(?:I | his | her | its | their | this | these | then | R C | . . then) .*"
    return bool(parse(sentence).match(f"(?!this video) {opening}"))


def on_camera_movement(sentence: str) -> bool:
    """Whether it says that the camera moves, cuts or stays still."""
    return bool(parse(sentence).match(f"the camera B? R* {_CAMERA_MOVEMENT} .*"))
