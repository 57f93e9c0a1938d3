"""The method's data as typed records. A stage converts them from and to the rows of its table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from math import inf
from typing import Any, ClassVar, Literal, Self

Row = dict[str, Any]
Origin = Literal["search", "measured", "seed", "person"]
MEASUREMENT = "measurement"  # The verifier of a point that pixels settled. It has no other.


@dataclass
class TypedRow:
    """Each field is a column of the same name. `store/tables/` says what the columns mean."""

    nested: ClassVar[dict[str, type[TypedRow]]] = {}  # The fields that are lists of records.

    @classmethod
    @cache
    def _columns(cls) -> list[str]:
        return [column.name for column in fields(cls)]

    @classmethod
    def from_row(cls, row: Row) -> Self:
        values = {name: row[name] for name in cls._columns()}
        for name, kind in cls.nested.items():
            values[name] = kind.from_rows(values[name])
        return cls(**values)

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> list[Self]:
        return [cls.from_row(row) for row in rows]

    def to_row(self) -> Row:
        row = dict(vars(self))  # `asdict` copies every value, which is many times slower.
        for name in self.nested:
            row[name] = [record.to_row() for record in row[name]]
        return row


@dataclass
class Kept[Kind: TypedRow]:
    """What a step of the method keeps, and how many things it drops for each reason."""

    rows: list[Kind]
    drops: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Verdict(TypedRow):
    verifier: str
    accepted: bool | None  # None if it was not asked, or gave no usable answer.
    margin: float | None  # Its lowest over the questions. None if pixels settled it.
    cutoff: float


def measured(verdicts: Iterable[Verdict]) -> bool:
    return any(verdict.verifier == MEASUREMENT for verdict in verdicts)


def clearances(verdicts: Iterable[Verdict]) -> list[float]:
    """By how much each margin is above its cut-off. With no margin, there is no doubt."""
    return [v.margin - v.cutoff for v in verdicts if v.margin is not None] or [inf]


@dataclass
class KeyPoint(TypedRow):
    nested: ClassVar = {"verdicts": Verdict}

    text: str
    questions: list[str] | None
    verdicts: list[Verdict]
    passed: bool | None

    @classmethod
    def measured(cls, text: str, holds: bool) -> Self:
        return cls(text, [], [Verdict(MEASUREMENT, holds, None, 0.0)], holds)


@dataclass
class TreeNode(TypedRow):
    """A row of `mcts_trees`."""

    nested: ClassVar = {"key_points": KeyPoint}

    video_id: str
    node_id: int
    parent_id: int | None
    action: str
    detail: str | None
    text: str
    mc: float | None
    sm: float | None
    q: float
    visits: int
    key_points: list[KeyPoint]
    failed: str | None
    start_s: float | None = None
    end_s: float | None = None


@dataclass
class Candidate(TypedRow):
    """A row of `verified_key_points`."""

    nested: ClassVar = {"verdicts": Verdict}

    video_id: str
    key_point_id: str
    node_id: int
    overall: bool
    text: str
    verdicts: list[Verdict]
    mentions: int = 0
    category: str | None = None
    passed: bool | None = None
    reason: str | None = None
    level: float | None = None  # Only a point that passed has one.
    twin_id: str | None = None
    origin: Origin = "search"
    start_s: float | None = None
    end_s: float | None = None


@dataclass
class BenchmarkPoint(TypedRow):
    """A row of `benchmark`."""

    video_id: str
    split: str
    key_point_id: str
    text: str
    category: str
    overall: bool
    origin: Origin = "search"
    start_s: float | None = None
    end_s: float | None = None
    clearance: float | None = None


@dataclass
class ReferencePoint:
    """A key point that a caption is judged against, from our benchmark or a published one."""

    text: str
    category: str | None = None
    key_point_id: str | None = None
    question: str | None = None  # In VDC, where `text` is the answer.
    origin: Origin | None = None

    @classmethod
    def of(cls, points: Iterable[BenchmarkPoint]) -> list[Self]:
        return [cls(p.text, p.category, p.key_point_id, origin=p.origin) for p in points]


@dataclass
class TrajectoryRound(TypedRow):
    """A row of `reflection_trajectories`."""

    video_id: str
    dimension: str
    step: int
    branch: str
    reasoning: str | None
    prompt: str
    caption: str | None
    cut: bool
    score: float | None
    suggestion: str | None
    failed: str | None
    written_up: bool | None


@dataclass
class PreferencePair(TypedRow):
    """A row of `preference_pairs`."""

    video_id: str
    dimension: str
    prompt: str
    chosen: str
    rejected: str
    chosen_score: float
    rejected_score: float
    gap: float
    reflected: bool | None
    written_up: bool | None
    copied: float | None
    position: int | None = None  # The curriculum gives it one.
    sound: list[dict[str, str]] | None = None  # Each has a `prompt` and its `caption`.


@dataclass
class SftCaption(TypedRow):
    """A row of `sft_captions`."""

    video_id: str
    prompt: str
    response: str
    caption: str
    key_points: int
