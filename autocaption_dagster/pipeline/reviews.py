"""Takes a review file into a home, and suggests cut-offs from all of its verdicts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from unicodedata import normalize

import pyarrow.compute as pc

from autocaption_dagster.benchmark.review import Review, Reviews, read_reviews
from autocaption_dagster.benchmark.review_file import Known, Line, read_lines, reviews_in
from autocaption_dagster.errors import UserError
from autocaption_dagster.evaluation.references import videos_called
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.pipeline.scoring import references_of
from autocaption_dagster.rows import KeyPoint, Row, Verdict, measured
from autocaption_dagster.search.calibration import summary
from autocaption_dagster.search.claims import CheckedClaim, Claim
from autocaption_dagster.store.manifest import Head
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables.reviews import REVIEWS
from autocaption_dagster.store.tables.search import VERIFIED_KEY_POINTS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS

_POINT = ("key_point_id", "video_id", "text", "category", "origin", "level", "start_s", "end_s")
_LEAST_VERDICTS, _LEAST_OF_EACH = 30, 5


class TakenIn(NamedTuple):
    counts: Counter[str]  # Of the lines: accepted, rejected, corrected and added.
    overturned: list[Line]  # Each replaced another verdict.
    outdated: list[Line]  # Each was left out, since a newer review of its point says otherwise.


def take_in(file: Path, pipeline: Pipeline) -> TakenIn:
    """Keeps all of a file's reviews, or none."""
    lines, before = read_lines(file), read_reviews(pipeline.store)
    names = _VideoNames(pipeline.store)
    proposed = _proposed({line.point for line in lines if line.point}, pipeline.store)
    known = Known(proposed, before, pipeline.settings.category_names, names.video, names.has_had)
    if not (given := reviews_in(lines, known)):
        raise UserError(f"{file} has no verdict yet; write accept or reject under `verdict`")

    taken, changes = TakenIn(Counter(), [], []), []
    for line, review in _categorised(given, pipeline):
        earlier = before.get(review.key_point_id)
        differs = earlier is None or _word(earlier) != _word(review)
        if earlier and differs and _is_older(review, earlier):
            taken.outdated.append(line)
            continue
        taken.counts[_kind(line, review)] += 1
        if earlier and earlier.accepted != review.accepted:
            taken.overturned.append(line)
        # A verdict that is given again is newer, and so outranks any that was given in between.
        if differs or (earlier and _is_older(earlier, review)):
            changes.append(vars(review) | {"reviewed": review.reviewed or _after(earlier)})
    if changes:
        pipeline.store.logs.append(REVIEWS, changes)
    return taken


def _word(review: Review) -> tuple[bool, str | None, str | None, bool]:
    correction = None if review.correction == review.text else review.correction
    category = review.category if review.accepted or correction else None
    return review.accepted, correction, category, review.accepted and review.origin == "person"


def _is_older(one: Review, other: Review) -> bool:
    return bool(one.reviewed and other.reviewed and one.reviewed < other.reviewed)


def _after(earlier: Review | None) -> datetime:
    """Now, unless the earlier review came from a machine whose clock is ahead."""
    now = datetime.now(UTC).replace(tzinfo=None)
    if earlier and earlier.reviewed:
        return max(now, earlier.reviewed + timedelta(milliseconds=1))
    return now


def _kind(line: Line, review: Review) -> str:
    if review.correction:
        return "corrected"
    if not review.accepted:
        return "rejected"
    return "accepted" if line.point else "added"


def _categorised(
    given: Sequence[tuple[Line, Review]], pipeline: Pipeline
) -> Iterator[tuple[Line, Review]]:
    """Only a point that needs a category, and has none, is put to the categoriser."""
    wanted = {
        review.key_point_id: review.correction or review.text
        for _, review in given
        if (review.accepted or review.correction) and not review.category
    }
    roles = pipeline.roles
    found = roles.run(roles.categoriser.label(list(wanted.values()))) if wanted else []
    labels = dict(zip(wanted, found, strict=True))
    for line, review in given:
        if review.key_point_id not in labels:
            yield line, review
        elif (label := labels[review.key_point_id]) and label.category:
            yield line, replace(review, category=label.category)
        else:
            choices = ", ".join(pipeline.settings.category_names)
            raise UserError(f"{line.place}: give this point a `category`, from {choices}")


class _VideoNames:
    """Each table is read only if a line needs it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files, self._ever = cache(self._read_files), cache(self._read_every_name)
        self._called = cache(lambda: videos_called(references_of(self._files(), [])))
        self._usable = cache(lambda: {f["video_id"] for f in self._files() if f["status"] == "ok"})

    def video(self, line: Line) -> str:
        assert line.video
        found = self._called()(line.video)
        if not found:
            raise UserError(f"{line.place}: this home has no video {line.video!r}")
        if len(found) > 1:
            raise UserError(
                f"{line.place}: {len(found)} videos are called {line.video}; give its id"
            )
        if not found <= self._usable():
            raise UserError(f"{line.place}: {line.video} is filtered or quarantined")
        return min(found)

    def has_had(self, video: str, name: str) -> bool:
        """A sample may be older than a move."""
        if name.lower() == video or _file_name(name) in self._ever()[video]:
            return True
        return video in self._called()(name)

    def _read_files(self) -> list[Row]:
        heads = self._store.heads(RAW_VIDEOS.name)
        return [file for head in heads for file in self._store.rows(head)]

    def _read_every_name(self) -> dict[str, set[str]]:
        names = defaultdict(set)
        for head in self._store.heads(RAW_VIDEOS.name):
            for version in self._store.versions(head.partition):
                for file in self._store.read(version, ["video_id", "path"]).to_pylist():
                    names[file["video_id"]].add(_file_name(file["path"]))
        return names


def _file_name(path: str) -> str:
    return normalize("NFC", PureWindowsPath(path).name).casefold()  # It knows both slashes.


def _proposed(ids: Collection[str], store: Store) -> dict[str, list[Review]]:
    """In earlier versions too, since the home may have been rebuilt while people were checking."""
    found = defaultdict(list)
    for head in store.heads(VERIFIED_KEY_POINTS.name) if ids else ():
        earlier = (each for each in store.versions(head.partition) if each.version != head.version)
        for version in chain([head], earlier):
            for row in _rows_with(ids, version, _POINT, store):
                row |= {"level": row["level"] or 0.0, "origin": row["origin"] or "search"}
                found[row["key_point_id"]].append(Review(**row, accepted=True))
    return dict(found)


def _rows_with(ids: Collection[str], head: Head, columns: Sequence[str], store: Store) -> list[Row]:
    points = store.read(head, columns).filter(pc.field("key_point_id").isin(list(ids)))
    return list(points.to_pylist())


def suggested_cutoffs(pipeline: Pipeline, precision: float) -> list[str]:
    """What `verify` would say, with people's verdicts as the labels. Nothing, if they are few."""
    reviews = read_reviews(pipeline.store)
    claims = _claims(reviews, pipeline.store) if len(reviews) >= _LEAST_VERDICTS else []
    labels = Counter(checked.claim.label for checked in claims)
    if len(claims) < _LEAST_VERDICTS or min(labels[True], labels[False]) < _LEAST_OF_EACH:
        return []
    return list(summary(claims, precision))


def _claims(reviews: Reviews, store: Store) -> list[CheckedClaim]:
    """The reviewed points that one and the same set of verifiers has answered."""
    families = {
        file["video_id"]: file["family"]
        for head in store.heads(RAW_VIDEOS.name)
        for file in store.read(head, ["video_id", "family"]).to_pylist()
    }
    by_verifiers = defaultdict(list)
    for head in store.heads(VERIFIED_KEY_POINTS.name):
        for row in _rows_with(reviews, head, ["key_point_id", "verdicts"], store):
            review, verdicts = reviews[row["key_point_id"]], Verdict.from_rows(row["verdicts"])
            if verdicts and verdicts[0].accepted is False:
                # One that was spared the question might have said yes, so no cut-off relies on it.
                verdicts = [replace(v, accepted=v.accepted is not False) for v in verdicts]
            answers = [verdict.accepted for verdict in verdicts]
            if None in answers or measured(verdicts):
                continue
            family = families.get(review.video_id) or review.video_id
            claim = Claim(Path(review.video_id), review.text, review.accepted, family, {})
            point = KeyPoint(review.text, None, verdicts, all(answers))
            by_verifiers[tuple(v.verifier for v in verdicts)].append(CheckedClaim(claim, point))
    return max(by_verifiers.values(), key=len, default=[])
