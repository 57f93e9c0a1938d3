"""A review file: its lines, and the review that each of them asks for."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from autocaption_dagster.benchmark.key_points import key_point_id
from autocaption_dagster.benchmark.review import Review, Reviews
from autocaption_dagster.errors import UserError
from autocaption_dagster.progress import log
from autocaption_dagster.records import Record, read_records

_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "y", "true", "1", "pass", "ok"], True),
    **dict.fromkeys(["reject", "rejected", "no", "n", "false", "0", "fail"], False),
}
_COLUMNS = ("key_point_id", "verdict", "text", "category", "video", "video_id")
_OURS = ("clip", "was", "reviewed")  # A draw or the report writes these.
_UNSEEN = "\u00ad\u200b\u2060\ufeff"  # Pasted text brings them.
LONGEST_TEXT = 1000


class Line(NamedTuple):
    place: str
    point: str | None
    verdict: bool | None
    text: str | None
    category: str | None
    video: str | None
    was: str | None  # The text before it was corrected.
    reviewed: datetime | None


def read_lines(file: Path) -> list[Line]:
    lines, filled = [], set[str]()
    for record in read_records(file, {}, two_of=_COLUMNS):
        lines.append(_line(record))
        filled |= {name for name, cell in record.fields.items() if cell not in (None, "")}
    if unread := filled - {*_COLUMNS, *_OURS}:
        log.warning("A review does not keep the columns %s.", ", ".join(sorted(unread)))
    return lines


def _line(record: Record) -> Line:
    word, point, category = map(record.text, ("verdict", "key_point_id", "category"))
    if word is not None and word.lower() not in _VERDICTS:
        raise UserError(f"{record.place}: a verdict is accept, reject or empty, not {word!r}")
    text = _plain(record.text("text"))
    if stray := re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]", text or ""):
        raise UserError(f"{record.place}: `text` has the stray character {stray[0]!a}; retype it")
    return Line(
        record.place,
        point and point.lower(),
        _VERDICTS[word.lower()] if word else None,
        text,
        category and re.sub(r"[\s-]+", "_", category.lower()),
        _unmarked(record.text("video_id") or record.text("video") or "") or None,
        record.text("was"),
        _time(record),
    )


def _time(record: Record) -> datetime | None:
    if not (cell := record.text("reviewed")):
        return None
    try:
        time = datetime.fromisoformat(cell)
    except ValueError:
        raise UserError(
            f"{record.place}: `reviewed` is a time such as 2030-01-31T12:00:00Z, not {cell!r}"
        ) from None
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def _plain(cell: str | None) -> str | None:
    """Less what a spreadsheet changes."""
    return _unmarked(" ".join(normalize("NFC", cell or "").split())) or None


def _unmarked(cell: str) -> str:
    """Less the mark that keeps a spreadsheet from running a formula."""
    return re.sub(r"^'(?=[-=+@])", "", cell)


def _wording(text: str | None) -> str:
    """The same for two texts that differ only by a spreadsheet's own marks."""
    straight = (_plain(text) or "").translate(str.maketrans("\u2018’“”", "''\"\"", _UNSEEN))
    return straight.lstrip("' ")


@dataclass(frozen=True)
class Known:
    """What a home knows of the points and the videos that a file names."""

    proposed: Mapping[str, Sequence[Review]]  # Each stored version of a point, the newest first.
    reviews: Reviews
    categories: Collection[str]
    video_called: Callable[[Line], str]  # Refuses a name that is not one usable video's.
    may_be_called: Callable[[str, str], bool]  # Whether a video has had this name.


def reviews_in(lines: Sequence[Line], known: Known) -> list[tuple[Line, Review]]:
    """Refuses them all for one mistake, which may be a shifted column."""
    found: dict[str, tuple[Line, Review]] = {}
    for line in lines:
        point = _point_of(line, known)
        if not (point and (review := _review_of(line, point, known))):
            continue
        _, earlier = found.setdefault(review.key_point_id, (line, review))
        if earlier.accepted != review.accepted or earlier.correction != review.correction:
            raise UserError(
                f"{line.place}: an earlier line gives {review.key_point_id} the other verdict, "
                "or another text"
            )
    _refuse_shift(given := list(found.values()))
    return given


def _refuse_shift(given: Sequence[tuple[Line, Review]]) -> None:
    """Sorting the `text` column alone would look like a file of corrections."""
    typed = [(line, r) for line, r in given if r.correction and not r.accepted and not line.was]
    places = {_wording(review.text): line.place for line, review in typed}
    for line, review in typed:
        if other := places.get(_wording(review.correction)):
            raise UserError(
                f"{line.place}: `text` is that of {other}, as if the column were shifted; "
                "put it back, or if you mean it, give this line a file of its own"
            )


def _point_of(line: Line, known: Known) -> Review | None:
    """The point that a line is about, as it is now. None for a line that says nothing."""
    if line.point is None:
        return _added(line, known)
    if point := _stored(line.point, known):
        if line.video and not known.may_be_called(point.video_id, line.video):
            raise UserError(
                f"{line.place}: `video` was changed to {line.video!r}, and a point cannot move; "
                "put it back, reject the point, and add one to that video"
            )
        return point
    if line.verdict is None and line.text is None:
        return None
    # An id is a hash, so a line that has both its parts needs no table to vouch for it.
    if line.video and (text := _unmarked(line.was or line.text or "")):
        video = known.video_called(line)
        if key_point_id(video, text) == line.point:
            return Review(line.point, video, text, True, category=line.category, level=0.0)
    raise UserError(
        f"{line.place}: this home has no key point {line.point!r}; "
        "to add a point, leave `key_point_id` empty"
    )


def _stored(point: str, known: Known) -> Review | None:
    reviewed, proposed = known.reviews.get(point), next(iter(known.proposed.get(point, ())), None)
    settled = reviewed and reviewed.category and (reviewed.accepted or reviewed.origin == "person")
    return reviewed if settled else proposed or reviewed


def _added(line: Line, known: Known) -> Review | None:
    if line.text is None:
        if line.verdict is None:
            return None
        raise UserError(f"{line.place}: a verdict needs a `key_point_id`, or a new point's `text`")
    if line.video is None:
        raise UserError(f"{line.place}: a new point needs a `video`: an id, a path or a file name")
    video = known.video_called(line)
    point = key_point_id(video, _within_limit(line))
    if (earlier := known.reviews.get(point)) and earlier.origin == "person":
        return earlier
    return Review(point, video, line.text, True, origin="person", level=0.0)


def _review_of(line: Line, point: Review, known: Known) -> Review | None:
    """A changed text is a correction whatever the verdict, which may be of either wording."""
    review = replace(point, reviewed=line.reviewed, change=None, corrects=None)
    category = _new_category(line, point, known)
    if line.text and _wording(line.text) != _wording(point.text):
        category = category or line.category or point.category
        return replace(review, accepted=False, correction=_within_limit(line), category=category)
    if line.verdict is False:
        return replace(review, accepted=False, correction=None)
    if category and point.origin == "person":
        return replace(review, accepted=True, correction=None, category=category)
    if category:
        taken_over = replace(review, origin="person", level=0.0, category=category)
        return replace(taken_over, accepted=True, correction=point.text)
    if line.verdict or line.point is None:
        return replace(review, accepted=True, correction=None)
    return None


def _new_category(line: Line, point: Review, known: Known) -> str | None:
    """A sample may be older than a rebuild, so a category that the point once had is no change."""
    had = {version.category for version in known.proposed.get(point.key_point_id, ())}
    chosen = line.reviewed is not None or line.point is None or not point.category
    if line.category in (None, point.category) or (line.category in had and not chosen):
        return None
    if line.category not in known.categories:
        raise UserError(
            f"{line.place}: there is no category {line.category!r}; "
            f"choose from {', '.join(known.categories)}"
        )
    return line.category


def _within_limit(line: Line) -> str:
    assert line.text
    if len(line.text) > LONGEST_TEXT:
        raise UserError(f"{line.place}: a key point has at most {LONGEST_TEXT:,} characters")
    return line.text
