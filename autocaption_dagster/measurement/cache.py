"""Measurements, kept beside the models' replies, since each stage that verifies needs them."""

from dataclasses import asdict, dataclass
from typing import Any

from autocaption_dagster.hashing import digest
from autocaption_dagster.measurement.results import Box, Leg, Measurements, Span, Track
from autocaption_dagster.models.cache import ReplyCache
from autocaption_dagster.video.video import Video


@dataclass(frozen=True)
class MeasurementCache:
    replies: ReplyCache
    version: int

    def get(self, video: Video) -> Measurements | None:
        stored = self.replies.get([key := self.key(video)])
        return _measurements(stored[key]) if stored else None

    def put(self, video: Video, measurements: Measurements) -> None:
        fields = asdict(measurements) | {"untravelled": sorted(measurements.untravelled)}
        self.replies.put({self.key(video): fields})

    def key(self, video: Video) -> str:
        return digest("measurements", self.version, video.cache_key)


def _measurements(fields: dict[str, Any]) -> Measurements:
    """Not by pydantic, which would turn a time of 0 into 0.0, and so change a table's hash."""
    return Measurements(
        fields["duration_s"],
        tuple(Span(**span) for span in fields["camera"]),
        tuple(fields["cuts"]),
        tuple(map(_track, fields["tracks"])),
        tuple(Span(**span) for span in fields["possible"]),
        fields["one_shot"],
        fields["frozen"],
        frozenset(fields["untravelled"]),
    )


def _track(fields: dict[str, Any]) -> Track:
    boxes = tuple(Box(**box) for box in fields["boxes"])
    legs = tuple(Leg(**leg) for leg in fields["legs"])
    return Track(boxes, legs, fields["enters"], fields["leaves"])
