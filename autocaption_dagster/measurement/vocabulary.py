"""The phrases in which people tell of the camera and of cuts, each with a tag for its meaning."""

import re
from collections.abc import Iterator
from functools import cache

_SHORTHAND = {
    "~": "(?:e|es|s|ed|ing)?",
    "<film>": "(?:video|clip|shot|scene|footage|recording|sequence|take|time|duration)",
    "<alone>": r"(?! (?:of|an?|the|its|his|her|their)\b)",  # "Down the street" is no direction.
    "<unbroken>": "(?:continuous|unbroken|uninterrupted|uncut)",
    "<posed>": "(?:is|was|has|look|point|fac|aim|angl|lean|sit|stand|stay|remain|keep|hold)",
    "<to>": "(?:(?:over |off )?(?:to|towards?) (?:the )?)?",
}
# Tags, and a pattern. The first line that fits is taken, so a phrase goes before its parts.
# The first few are a camera that is seen, an angle or a framing, none of which is a movement.
_PHRASES = r"""
unread        there (?:is|are) (?!no )(?:an? )?(?:\w+ )?(?:camera|pan|tripod|track)s?(?! (?:mo|sh))
unread        a camera|tilted|zoomed|turned|rotated|pulled|to and fro|back and forth
unread        up and down|in and out|(?:cut|cutting) off|looks?(?= (?:up|down|to|left|right))
mostly        (?:for |during |through )?most of the <film>
always        (?:throughout|during|for|over|through) the (?:whole|entire|full)(?: <film>)?
always        throughout(?: the <film>)?|for the duration(?: of the <film>)?
always        the (?:whole|entire) (?:time|way)(?: through)?|all the (?:time|way through)
always        from (?:start|beginning) to (?:finish|end)|always|constantly|at all times
filler        (?:starts?|begins?|continues?) to
start         (?:at|in) the (?:start|beginning|outset)(?: of the <film>)?|at first|initially
start         (?:starts|begins|opens)(?: out| off)?(?: with| by| on)?(?! \w+ing\b)
end           (?:at|towards?|near|by|in) the end(?: of the <film>)?|ends(?: with| by)?
sometimes     (?:part|half|mid) ?way(?: through| in)?|in the middle(?= of the <film>)
sometimes     at (?:one|some) point|for a (?:while|time)|first|starts|begins
one-shot      (?:a single|one|single|an?)(?: long| single)? (?:<unbroken> )+(?:shot|take)
one-shot      (?:a single|one)(?: long)? (?:shot|take)|uncut
cuts          (?:cuts? between )?(?:several|multiple|a series of) (?:different )?(?:shots|cuts)
cut           (?:(?<=no )|(?<=\ba )|(?<=any ))(?:scene|shot) (?:change|transition)s?
cut           more than one shot|changes? of (?:scene|shot)|edits
video+change  (?:scene|shot) changes?(?= \w+ly$|$)
video+not+change (?:scene|shot) (?:never|does not) changes?$
camera+same-view (?:framing|camera angle|viewpoint) (?:never|does not) changes?$
video+cut     hard cuts?
video         everything(?= (?:is|was) (?:filmed|shot|recorded))
cut           cut(?:s|ting)?(?: away)?
change        (?<=scene )shifts(?= to\b)
change        (?:chang|switch|transition|jump)~(?=(?: \w+ly)? (?:to|from one)\b)
filler        (?:from one <film> )?to (?:another|a (?:different|new|second))(?: <film>| one)?$
same-view     (?:the same|one|a single) (?:view|framing|angle|viewpoint)|unchanged
filler        still(?= \w+ing\b)
still         still|static|stationary|motionless|unmoving|immobile|fixed|locked(?: off| down)?
still         (?:holds?|keeps?|maintains?) (?:its|the same|one) (?:position|place)
move          chang~ (?:its )?position
still         put|in place|in (?:one|the same|a single) (?:place|position|spot)
stop          stop(?:s|ping)?(?: moving)?(?! \w+ing\b)|com~ to (?:a stop|a halt|rest)|settles
tripod        (?:mounted |sits |stands |rests )?(?:on|from) a tripod|tripod(?: mounted)?
steady        steady|stable
handheld      hand ?held|(?:held )?by hand
shaky         shaky|jittery|wobbly|jerky|unsteady|unstable|bumpy
shaky         (?:shak|wobbl|jitter|trembl|judder)~(?: about| around)?
left          (?:from )?(?:the )?right to (?:the )?left|<to>left(?:wards?)?(?! of\b)
right         (?:from )?(?:the )?left to (?:the )?right|<to>right(?:wards?)?(?! of\b)
move+up       (?:ris|ascend|climb)~|lifts(?= up)
move+down     (?:descend|sink)~|lowers|drop(?:s|ping)(?: lower| down)?(?! the| an?)
up            upwards?|up<alone>(?! close)|from (?:the )?bottom to (?:the )?top
down          downwards?|down<alone>|from (?:the )?top to (?:the )?bottom
zoom+closer   zoom~ (?:back )?in<alone>|zoom~(?= into\b)
zoom+further  zoom~ (?:back out|out|back|away)
move+closer   (?:push|mov|doll[yi]|clos|track|creep)~ in(?= on\b| to| \w+ly\b| closer|$)
move+closer   (?:gets?|getting|draws?|comes?|push~) (?:closer|nearer)|(?:tighten|approach)~
move+further  (?:pull|doll[yi]|back|draw)~ (?:back|out|away)(?! (?:in|to the [lr]\w+t)\b)
move+further  (?:widen|retreat|reced)~|(?:mov|track)~ (?:out|back|away)$
closer        closer|nearer
further       (?:further|farther) (?:away|back|out)
forward       forwards?
backward      backwards?
sideways      sideways|horizontal(?:ly)?|lateral(?:ly)?|to (?:one|the) side
vertical      vertical(?:ly)?
pan           pan(?:s|ned|ning)?
tilt          tilt~
zoom          zoom~
move          (?:mov|shift|travel|budg)~|movements?|(?:in )?motion
glide         (?:sweep|slid|glid|drift|swing|swivel|truck|doll[yi]|cran)~|scan(?:s|ning)?
turn          (?:follow|track|circl|orbit|rotat|turn)~
glide         (?!<posed>)\w+(?:s|ing)(?= (?:\w+wards?|to the left|to the right)\b)
slow          slow(?:ly)?|gradual(?:ly)?|gentl[ey]
fast          fast|quick(?:ly)?|rapid(?:ly)?|swift(?:ly)?
smooth        smooth(?:ly)?|steadily
slight        slight(?:ly)?|a (?:little|bit)
not           not|never|no|without|at no (?:point|time)
video         (?:in|of|during) (?:the|this) (?:video|clip|footage)
filler        (?:across|over|in|of|during|through) (?:the|this) (?:<film>|frame|view)
camera        camera(?: ?work| angle| position| view)?|viewpoint|point of view|view|framing
camera        perspective|(?<!is )(?<!was )shot
video         video|footage|clip|scene|recording|image|picture
filler        (?:filmed|shot|recorded|captured|taken)(?: (?:with|from|in|as|using))?|held|kept
filler        (?:stay|remain|hold|keep|maintain|use|contain|consist|continue|make|perform|look)s?
filler        (?<=out |ack )to a wide(?:r)? (?:view|shot)|(?<=closer )to the scene
filler        (?<=left )side|(?<=ight )side|some|a lot|plays|runs|abruptly|suddenly
filler        at all|at any point|in(?= (?:an?|one) )|back(?= (?:to the )?(?:left|right|up|down))
is            is|are|was
filler        the|an?|this|there|it|its|does|do|did|has|goes|of|any|all|whole|entire
filler        completely|perfectly|entirely|totally|visibly|noticeably|clearly|also|position
"""


def _compiled(line: str) -> tuple[list[str], re.Pattern[str]]:
    tags, pattern = line.split(maxsplit=1)
    for short, long in _SHORTHAND.items():
        pattern = pattern.replace(short, long)
    return tags.split("+"), re.compile(f"(?:{pattern})(?: |$)")


def tagged(clause: str) -> Iterator[str]:
    """The tags of each phrase in turn. They end with "unread" at the first that is not known."""
    place = 0
    while place < len(clause):
        found = ((tags, pattern.match(clause, place)) for tags, pattern in _patterns())
        tags, match = next((each for each in found if each[1]), (["unread"], None))
        yield from (tag for tag in tags if tag != "filler")
        if not match or "unread" in tags:
            return
        place = match.end()


@cache
def _patterns() -> list[tuple[list[str], re.Pattern[str]]]:
    return list(map(_compiled, _PHRASES.strip().splitlines()))
