"""Claims against measurements: true by what is certain, false by what is not even possible."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from autocaption_dagster.measurement.claims import Clause, read
from autocaption_dagster.measurement.results import OPPOSITE, TRAVEL, Measurements, Move, Span

_SIDEWAYS: tuple[Move, ...] = ("pan left", "pan right")
_VERTICAL: tuple[Move, ...] = ("tilt up", "tilt down")
# For a way or a verb: the moves that show it, and any others that someone might mean by it.
_MOVES: dict[str, tuple[tuple[Move, ...], tuple[Move, ...]]] = {
    "left": (("pan left",), ()),
    "right": (("pan right",), ()),
    "up": (("tilt up",), ()),
    "down": (("tilt down",), ()),
    "closer": (("closer",), ()),
    "further": (("further",), ()),
    "forward": (("closer",), ("tilt up",)),  # As it looks from above.
    "backward": (("further",), ("tilt down",)),
    "sideways": (_SIDEWAYS, ()),
    "vertical": (_VERTICAL, ()),
    "pan": (_SIDEWAYS, _VERTICAL),
    "zoom": (("closer", "further"), ()),
    "tilt": (_VERTICAL, ("roll",)),
    "glide": ((*_SIDEWAYS, *_VERTICAL), (*TRAVEL, "unknown")),
    "move": ((*TRAVEL, "shaky"), ("roll", "unknown")),
    "turn": ((), (*TRAVEL, "shaky", "roll")),
    "shaky": (("shaky",), ()),
    "handheld": (("shaky",), (*TRAVEL, "unknown")),
    "still": (("still",), ()),
    "stop": (("still",), ()),
}
_SLOW, _FAST, _SLIGHT = 0.15, 0.3, 0.2  # Of the picture: a second, a second, and in all.
_FAR = 0.5
_ALL, _MOST = 0.9, 0.75  # Shares of the video. Between them, "throughout" is a matter of taste.
_END = 0.25  # The share of the video that is its start, or its end.


def settle(statement: str, measurements: Measurements) -> bool | None:
    """False if any part is refuted, True if every part is confirmed, and otherwise None."""
    claim = read(statement)
    clauses = claim.clauses
    # "Is still" alone means throughout. Beside another move, or words not read, it need not.
    if not claim.whole or any(clause.order == "later" for clause in clauses):
        clauses = tuple(replace(clause, time=clause.time or "sometimes") for clause in clauses)
    verdicts = [_holds(clause, measurements) for clause in clauses]
    if any(clause.order for clause in clauses):
        verdicts.append(_in_order(clauses, measurements))
    return _every([*verdicts, True if claim.whole and clauses else None])


def _holds(clause: Clause, measured: Measurements) -> bool | None:
    if clause.negated and clause.what == "move" and not clause.way:
        return _holds(replace(clause, what="still", negated=False), measured)
    if clause.negated:
        if clause.time in ("mostly", "start", "end", "sometimes"):
            return None
        verdict = _holds(replace(clause, negated=False, time=None), measured)
        # "Does not pan the whole time" may mean never, or not always.
        return None if verdict is None or (verdict and clause.time) else not verdict

    cut = True if measured.cuts else False if measured.one_shot else None
    plain = True if not clause.manners and clause.time in (None, "sometimes") else None
    match clause.what:
        case "cut":
            return _every([cut, plain])
        case "change":  # A camera that goes far changes the scene with no cut.
            far = sum(span.amount for span in measured.camera) >= _FAR
            return None if far and not cut else _every([cut, plain])
        case "cuts":
            return _every([cut, plain, len(measured.cuts) > 1 or None])
        case "one-shot":
            in_part = clause.time in ("mostly", "sometimes")
            return None if cut is None or (cut and in_part) else not cut
        case "same-view":
            parts = (replace(clause, what=what) for what in ("still", "one-shot"))
            return _every(_holds(part, measured) for part in parts)
        case "tripod" | "steady":  # A camera can pan and be both.
            if _holds(replace(clause, what="still"), measured):
                return True
            return False if measured.share(measured.spans("shaky")) >= _MOST else None
        case "nothing moves":
            travels = any(track.legs for track in measured.tracks)
            return measured.frozen or (False if travels and not clause.time else None)
        case "thing travels":
            return False if _no_thing_travels(clause.way, measured) else None
    return _camera_holds(clause, measured)


def _camera_holds(clause: Clause, measured: Measurements) -> bool | None:
    certain, possible = _spans(clause, measured)
    if clause.time == "mostly":
        return measured.share(possible) > 0.5 and (measured.share(certain) > 0.5 or None)
    if clause.time == "always" or (clause.what == "still" and not clause.time):
        moves = clause.what == "still" and measured.spans(*TRAVEL, "shaky")
        if moves or measured.share(possible) < _MOST:
            return False
        return measured.share(certain) >= _ALL or None
    return True if certain else None if possible else False


def _spans(clause: Clause, measured: Measurements) -> tuple[list[Span], list[Span]]:
    """When the camera certainly does what the clause says, and when it possibly does."""
    rolls = clause.what in ("tilt", "turn") and clause.way in ("left", "right")
    shown, meant = _MOVES[clause.way or clause.what]
    if rolls:  # "Tilts to the left" and "rotates left" may be a pan or a roll.
        shown, meant = shown if clause.what == "turn" else (), (*shown, "roll")
    certain = [s for s in measured.spans(*shown) if _in_manner(s, clause.manners, measured)]
    possible = [s for s in (*measured.possible, *measured.camera) if s.move in (*shown, *meant)]
    if clause.what == "stop":
        moved_s = min((span.start_s for span in measured.spans(*TRAVEL)), default=float("inf"))
        certain = [span for span in certain if span.start_s > moved_s]

    def timely(spans: list[Span], share: float) -> list[Span]:
        if clause.time == "start":
            return [span for span in spans if span.start_s <= share * measured.duration_s]
        if clause.time == "end":
            return [span for span in spans if span.end_s >= (1 - share) * measured.duration_s]
        return spans

    return timely(certain, _END / 2), timely(possible, _END)


def _in_manner(span: Span, manners: frozenset[str], measured: Measurements) -> bool:
    """A manner is a matter of degree, so it is confirmed in plain cases and never refuted."""
    speed, trembling = (
        span.amount / span.seconds,
        (s for s in measured.possible if s.move == "shaky"),
    )
    holds = {
        "slow": 0 < speed <= _SLOW,
        "fast": speed >= _FAST,
        "slight": 0 < span.amount <= _SLIGHT,
        "smooth": not any(_together(span, other) for other in trembling),
    }
    return all(holds[manner] for manner in manners)


def _in_order(clauses: Sequence[Clause], measured: Measurements) -> bool | None:
    if any(clause.negated or (clause.way or clause.what) not in _MOVES for clause in clauses):
        return None

    def can_be(spans: list[list[Span]], surely: bool) -> bool:
        reached = spans[0]
        for clause, own in zip(clauses[1:], spans[1:], strict=True):
            related = {"later": _after if surely else _maybe_after, "together": _together}
            if relation := related.get(clause.order or ""):
                own = [span for span in own if any(relation(before, span) for before in reached)]
            elif not reached:
                return False
            reached = own
        return bool(reached)

    certain, possible = zip(*(_spans(clause, measured) for clause in clauses), strict=True)
    return can_be(list(certain), True) or (None if can_be(list(possible), False) else False)


def _after(one: Span, other: Span) -> bool:
    return other.start_s >= one.end_s - min(one.seconds, other.seconds) / 2


def _maybe_after(one: Span, other: Span) -> bool:
    return other.end_s > one.start_s + min(one.seconds, other.seconds) / 2


def _together(one: Span, other: Span) -> bool:
    return min(one.end_s, other.end_s) > max(one.start_s, other.start_s)


def _no_thing_travels(way: str | None, measured: Measurements) -> bool:
    """A thing may be too small to see, so it takes one that is seen to go the other way."""
    seen = {OPPOSITE[leg.direction] for track in measured.tracks for leg in track.legs}
    return measured.frozen or way in seen & measured.untravelled


def _every(verdicts: Iterable[bool | None]) -> bool | None:
    given = set(verdicts)
    return False if False in given else None if None in given else True
