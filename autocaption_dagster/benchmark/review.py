"""What people have said of key points, and how it outranks what the models said."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Literal

from autocaption_dagster.benchmark.key_points import keep_below, key_point_id
from autocaption_dagster.models.judge import similarities
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import BenchmarkPoint, Candidate, Kept, Origin, Row
from autocaption_dagster.rules.categoriser import category as category_by_rule
from autocaption_dagster.storage.folder import Item
from autocaption_dagster.store.store import Store
from autocaption_dagster.store.tables.reviews import REVIEWS

Change = Literal["corrected", "added"]


@dataclass(frozen=True)
class Review:
    """A row of `reviews`. It holds the whole point, which a rebuild may propose no longer."""

    key_point_id: str
    video_id: str
    text: str
    accepted: bool
    reviewed: datetime | None = None
    correction: str | None = None  # The text that takes its place, in this category.
    category: str | None = None
    origin: Origin | None = None
    level: float | None = None  # As it was reviewed; 0 if it had not passed.
    start_s: float | None = None
    end_s: float | None = None
    # These two follow from the rows before it, and are not stored.
    change: Change | None = None
    corrects: str | None = None

    @property
    def correction_id(self) -> str | None:
        return self.correction and key_point_id(self.video_id, self.correction)


Reviews = dict[str, Review]  # The one that stands for each key point's id.


def read_log(store: Store) -> list[Review]:
    return [Review(**row) for row in store.logs.read(REVIEWS).to_pylist()]


def read_reviews(store: Store) -> Reviews:
    return dict(_read_reviews(store, store.logs.items(REVIEWS)))


@lru_cache(1)
def _read_reviews(store: Store, files: tuple[Item, ...]) -> Reviews:
    """Once while `files` stay the same, since every status asks for four stages."""
    return standing(read_log(store))


def standing(log: Iterable[Review]) -> Reviews:
    """A point's last review counts, and a correction is an accepted point of a person's."""
    reviews: Reviews = {}
    for review in log:
        earlier = _withdraw(review.key_point_id, reviews)
        if review.origin == "person":
            kind: Change = "corrected" if review.correction == review.text else "added"
            review = replace(review, change=(earlier and earlier.change) or kind)
            review = replace(review, corrects=earlier.corrects if earlier else None)
        reviews[review.key_point_id] = review
        if (new := review.correction_id) and not (new in reviews and reviews[new].accepted):
            reviews[new] = _corrected(review)
    return reviews


def _corrected(review: Review) -> Review:
    assert review.correction and review.correction_id
    return replace(
        review,
        key_point_id=review.correction_id,
        text=review.correction,
        accepted=True,
        correction=None,
        origin="person",
        level=0.0,
        change=review.change or "corrected",
        corrects=review.key_point_id,
    )


def _withdraw(point: str, reviews: Reviews) -> Review | None:
    """Takes out a point's review, and the correction that it made."""
    earlier = reviews.pop(point, None)
    made = reviews.get(earlier.correction_id or "") if earlier else None
    if made and made.corrects == point:
        _withdraw(made.key_point_id, reviews)
    return earlier


def reviews_by_video(reviews: Reviews) -> dict[str, list[Row]]:
    """As JSON values, and without the times, which change no benchmark."""
    grouped = defaultdict(list)
    for _, review in sorted(reviews.items()):
        grouped[review.video_id].append(vars(review) | {"reviewed": None})
    return dict(grouped)


def rejected_texts(reviews: Iterable[Review]) -> dict[str, list[str]]:
    """By video. A point that was only reworded may have been true, so it is not among them."""
    texts = defaultdict(list)
    for review in reviews:
        if not review.accepted and not review.correction:
            texts[review.video_id].append(review.text)
    return {video: sorted(rejected) for video, rejected in texts.items()}


def keep_reviewed(
    threshold: float,
    points: Sequence[Candidate],
    split: str,
    reviews: Sequence[Review],
    roles: Roles,
) -> Kept[BenchmarkPoint]:
    """A video's benchmark: what the models keep, with people's word above it."""
    rejected = {review.key_point_id for review in reviews if not review.accepted}
    by_id = {point.key_point_id: point for point in points}
    brought_in = [
        _brought_in(review, by_id, rejected)
        for review in reviews
        if review.accepted and _overrules(review, by_id.get(review.key_point_id), rejected)
    ]
    reviewed = {review.key_point_id for review in reviews}
    unchecked = [
        point
        for point in points
        if point.passed and point.origin != "measured" and point.key_point_id not in reviewed
    ]
    by_id |= {p.key_point_id: p for p in (*brought_in, *_displaced(unchecked, brought_in, roles))}
    return keep_below(threshold, list(by_id.values()), split, rejected)


def _overrules(accepted: Review, point: Candidate | None, rejected: set[str]) -> bool:
    """That a point is true does not make it new, so a near-duplicate stays one."""
    if accepted.origin == "person" or point is None or point.level is None:
        return True
    displaced_since = accepted.level is not None and point.level > accepted.level
    return displaced_since or point.twin_id in rejected


def _brought_in(accepted: Review, points: dict[str, Candidate], rejected: set[str]) -> Candidate:
    proposed = points.get(accepted.key_point_id)
    source = proposed or points.get(accepted.corrects or "")
    twin = proposed.twin_id if proposed else None
    # An earlier release stored no category with a verdict.
    category = accepted.category or (proposed and proposed.category)
    return Candidate(
        video_id=accepted.video_id,
        key_point_id=accepted.key_point_id,
        node_id=source.node_id if source else 0,
        overall=bool(source and source.overall),
        text=accepted.text,
        verdicts=proposed.verdicts if proposed and _stands(accepted, proposed) else [],
        category=category or category_by_rule(accepted.text),
        passed=True,
        level=0.0 if twin in rejected else accepted.level or 0.0,
        twin_id=twin,
        origin=accepted.origin or (proposed.origin if proposed else "search"),
        start_s=accepted.start_s,
        end_s=accepted.end_s,
    )


def _stands(accepted: Review, proposed: Candidate) -> bool:
    """Whether the verifiers' margins still say how sure the point is."""
    return bool(proposed.passed) and accepted.origin != "person"


def _displaced(
    unchecked: list[Candidate], brought_in: list[Candidate], roles: Roles
) -> list[Candidate]:
    """The models' points that are more like one of people's than like any before them."""
    # A point that passed has met its twins already.
    new = [point for point in brought_in if not point.verdicts]
    if not (unchecked and new):
        return []
    rows = similarities(roles.embedder, [p.text for p in new], [p.text for p in unchecked])
    return [
        replace(point, level=float(alike.max()), twin_id=new[alike.argmax()].key_point_id)
        for point, alike in zip(unchecked, rows, strict=True)
        if alike.max() > (point.level or 0)
    ]
