"""References in the files of MCTS-VCB, DREAM-1K and VDC, and the captions that go with them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.scores import OVERALL, Reference
from autocaption_dagster.hashing import digest
from autocaption_dagster.records import Record, read_records
from autocaption_dagster.rows import ReferencePoint
from autocaption_dagster.settings.domain import IDENTIFIER

Metric = Literal["grounded", "MCTS-VCB", "AutoDQ", "VDCscore"]
CATEGORY_NAMES = {
    "appearance": "Appearance Description",
    "action": "Action Description",
    "environment": "Environment Description",
    "object": "Object Description",
    "camera": "Camera Movement and Composition",
}
KEY_POINTS_FILE = "key_points.jsonl"
LONGEST_CAPTION = 20_000
_CATEGORIES = {
    name.lower(): ours for ours, theirs in CATEGORY_NAMES.items() for name in (ours, theirs)
}
_CAPTIONS = {
    "video": ("video_id", "index", "idx", "vid", "clip", "video_name"),
    "caption": ("pred_caption", "prediction"),
}
_without_text = cache(partial(ReferencePoint, ""))  # One object for each category.


class Caption(NamedTuple):
    place: str  # The file and line, for messages.
    video: str
    text: str  # Empty if the line has none.


class _Part(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)


class _Point(_Part):
    text: str = Field(min_length=1)
    category: str | None = None
    threshold: Annotated[int, Field(ge=1, le=100)] | None = 1  # None if no threshold keeps it.


class _Question(_Part):
    question: str
    answer: str


class _Events(_Part):
    events: list[str]


class _Content(_Part):
    reference: str | None = None


class _Message(_Part):
    content: list[_Content]


def read_references(
    path: Path, threshold: float, texts_of: Container[str] | None = None
) -> tuple[Metric, list[Reference]]:
    """A folder is a frozen benchmark. A file's first line says which kind it is.

    A video that is not among `texts_of` keeps only the number and categories of its points.
    """
    rest = read_records(path / KEY_POINTS_FILE if path.is_dir() else path, {})
    records = chain([top := next(rest)], rest)
    first, kept = top.fields, partial(_kept, texts_of=texts_of)
    if "key_point" in first:
        return "MCTS-VCB", _joined(kept(_one_point(record, threshold)) for record in records)
    if "passed_kp_list" in first:
        found = ((r, _key_points(r, r.fields.get("passed_kp_list"), threshold)) for r in records)
        return "MCTS-VCB", list(map(kept, _once(found)))
    if "extra_info" in first:
        return "AutoDQ", list(map(kept, _once((record, _dream(record)) for record in records)))
    if all(isinstance(value, list) for value in first.values()):
        return "VDCscore", list(map(kept, _once((r, v) for r in records for v in _vdc(r))))
    raise UserError(f"{path} is in none of the formats of MCTS-VCB, DREAM-1K and VDC")


def read_captions(file: Path) -> Iterator[Caption]:
    return map(_caption, read_records(file, _CAPTIONS))


def _caption(record: Record) -> Caption:
    video, text = _required(record, "video"), record.text("caption") or ""
    if len(text) > LONGEST_CAPTION:
        raise UserError(f"{record.place}: a caption has at most {LONGEST_CAPTION} characters")
    return Caption(record.place, video, text)


def tidy(caption: str) -> str:
    """With plain spaces. A line break stays between a list's items, but not inside a sentence."""
    whole = caption.encode(errors="replace").decode()  # JSON allows half of a surrogate pair.
    lines = filter(None, (" ".join(line.split()) for line in whole.splitlines()))
    return re.sub(r"\n(?=[a-z])", " ", "\n".join(lines))


def videos_called(videos: Sequence[Reference]) -> Callable[[str], set[str]]:
    """The ids that a name may stand for: an id, an alias, a path or a file name."""
    # What a video is called, from the surest kind of name to the least sure.
    ids, aliases, paths, stems, bare = (defaultdict[str, set[str]](set) for _ in range(5))
    for video in videos:
        ids[video.id].add(video.id)
        aliases[video.alias or video.id].add(video.id)
        for path in video.paths:
            stems[_path(path).stem].add(video.id)
            for ending in _endings(path):
                paths[ending].add(video.id)
        if not video.paths:  # VDC and DREAM-1K name each file after its id.
            bare[video.id].add(video.id)

    def candidates(name: str) -> set[str]:
        tries = [ids.get(name), aliases.get(name), *map(paths.get, _endings(name))]
        return next(filter(None, [*tries, stems.get(name), bare.get(_path(name).stem)]), set())

    return candidates


def match(
    lines: Iterable[Caption], videos: Sequence[Reference]
) -> tuple[dict[str, str], list[str]]:
    """Each video's caption, and the names that fit no video."""
    captions: dict[str, str] = {}
    candidates, unknown = videos_called(videos), []
    for place, name, text in lines:
        found = candidates(name)
        if len(found) > 1:
            raise UserError(f"{place}: {len(found)} videos are called {name}; give its id")
        if not found:
            unknown.append(name)
        elif captions.setdefault(min(found), caption := tidy(text)) != caption:
            raise UserError(f"{place}: {name} has another caption on an earlier line")
    return captions, unknown


def _path(text: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", text).replace("\\", "/"))


def _endings(path: str) -> list[str]:
    """The longest first: a/b.mp4, then b.mp4."""
    parts = _path(path).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _key_points(record: Record, given: object, threshold: float) -> Reference:
    points = []
    for point in record.checked(list[_Point], given, "key points"):
        category = _category(point.category, record) if point.category else None
        if point.threshold and point.threshold / 100 <= threshold:
            points.append(ReferencePoint(point.text, category))
    paths = filter(None, map(record.text, ("video_path", "video_name")))
    alias, group, genre = map(record.text, ("video_id", "group", "genre"))
    return Reference(_required(record, "index"), points, tuple(paths), alias, group, genre)


def _category(name: str, record: Record) -> str:
    """One of the paper's, under either of its names, or a name that a user could have defined."""
    if name.lower() not in _CATEGORIES and (name == OVERALL or not re.fullmatch(IDENTIFIER, name)):
        known = ", ".join(CATEGORY_NAMES.values())
        raise UserError(f"{record.place}: {name!r} is not one of {known}, or a name like my_own")
    return _CATEGORIES.get(name.lower(), name)


def _one_point(record: Record, threshold: float) -> Reference:
    return _key_points(record, [record.fields | {"text": record.text("key_point")}], threshold)


def _joined(parts: Iterable[Reference]) -> list[Reference]:
    videos: dict[str, Reference] = {}
    for part in parts:
        if videos.setdefault(part.id, part) is not part:
            videos[part.id].points.extend(part.points)
    return list(videos.values())


def _kept(video: Reference, texts_of: Container[str] | None) -> Reference:
    if texts_of is None or video.id in texts_of:
        return video
    points = [_without_text(point.category) for point in video.points]
    return replace(video, points=points, description="")


def _dream(record: Record) -> Reference:
    events = record.checked(_Events, record.fields.get("extra_info"), "extra_info").events
    messages = record.checked(list[_Message], record.fields.get("messages"), "messages")
    description = " ".join(c.reference for m in messages for c in m.content if c.reference)
    # Where people listed no event, their description is the one event, as in DREAM-1K's scorer.
    points = [ReferencePoint(event) for event in filter(None, events or [description])]
    subset = _required(record, "dataset")
    return Reference(_required(record, "idx"), points, genre=subset, description=description)


def _vdc(record: Record) -> Iterator[Reference]:
    for video, given in record.given.items():
        questions = record.checked(list[_Question], given, video)
        yield Reference(
            video, [ReferencePoint(q.answer, question=q.question) for q in questions if q.answer]
        )


def _once(found: Iterable[tuple[Record, Reference]]) -> Iterator[Reference]:
    seen: dict[str, str] = {}
    for record, video in found:
        content = digest(repr(video))
        if video.id not in seen:
            yield video
        if seen.setdefault(video.id, content) != content:
            raise UserError(f"{record.place}: video {video.id} has other references further up")


def _required(record: Record, name: str) -> str:
    if not (value := record.text(name)):
        raise UserError(f"{record.place}: `{name}` is missing")
    return value
