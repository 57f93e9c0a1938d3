"""People's reviews, as the report shows them: a point and its corrections are one line."""

from collections import defaultdict
from collections.abc import Container
from datetime import UTC, datetime

from autocaption_dagster.benchmark.review import Review, Reviews, read_log, standing
from autocaption_dagster.rows import Row
from autocaption_dagster.store.store import Store


class ShownReviews:
    def __init__(self, store: Store) -> None:
        log = read_log(store)
        self._reviews: dict[str, Reviews] = defaultdict(dict)
        for point, review in standing(log).items():
            self._reviews[review.video_id][point] = review
        self._additions = defaultdict(list)
        for review in log:
            if review.origin == "person":
                self._additions[review.video_id].append(_milliseconds(review.reviewed))

    def of(self, video: str, proposed: Container[str]) -> dict[str, Row]:
        reviews = self._reviews.get(video, {})
        return {
            point: _line(review, reviews)
            for point, review in reviews.items()
            if point in proposed or not review.corrects
        }

    def additions(self, video: str) -> list[int]:
        """When each was made. A browser knows its own by that, since it has no id for them."""
        return self._additions.get(video, [])


def _line(first: Review, reviews: Reviews) -> Row:
    last, seen = first, {first.key_point_id}
    while (then := last.correction_id) and then in reviews and then not in seen:
        last = reviews[then]
        seen.add(then)
    return {
        "id": last.key_point_id,
        "verdict": "accept" if last.accepted else "reject",
        "was": first.text,
        "text": last.text if last.accepted else first.text,
        "category": last.category,
        "added": first.change == "added",
        "start_s": first.start_s,
        "end_s": first.end_s,
        "at": max(_milliseconds(first.reviewed), _milliseconds(last.reviewed)),
    }


def _milliseconds(time: datetime | None) -> int:
    return round(time.replace(tzinfo=UTC).timestamp() * 1000) if time else 0
