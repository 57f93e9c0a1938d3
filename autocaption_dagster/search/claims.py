"""A file of claims about clips, put to the verifiers."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.progress import progress
from autocaption_dagster.records import read_records
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import KeyPoint
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.operation import LimitSettings
from autocaption_dagster.store.tables import Row
from autocaption_dagster.video.video import Video

_USUAL_LIMITS = LimitSettings()


class _Line(BaseModel):
    clip: str = Field(min_length=1)
    claim: str = Field(min_length=1, max_length=1000)
    label: bool | None
    group: str | None


@dataclass(frozen=True)
class Claim:
    video: Path
    text: str
    label: bool | None
    group: str  # Claims of one group are held out together.
    line: Row  # As it was given.


@dataclass(frozen=True)
class CheckedClaim:
    claim: Claim
    point: KeyPoint | None  # None if the clip is unusable.
    error: str | None = None

    def to_row(self) -> Row:
        """The claim's line, with what the verifiers said."""
        if self.point is None:
            return self.claim.line | {"verdicts": None, "passed": None, "error": self.error}
        verified = self.point.to_row()
        del verified["text"]
        return self.claim.line | verified


def read_claims(file: Path, videos: Path) -> list[Claim]:
    """Checks every line, so that a mistake shows before any model is loaded."""
    claims = []
    for record in read_records(file, {"clip": (), "claim": ()}):
        line = record.checked(_Line, {name: record.text(name) for name in _Line.model_fields})
        if not (videos / line.clip).is_file():
            raise UserError(f"{record.place}: {videos} has no clip {line.clip}")
        plain = " ".join(line.claim.split())  # Pasted text brings no-break spaces.
        claims.append(
            Claim(videos / line.clip, plain, line.label, line.group or line.clip, record.given)
        )
    return claims


async def check_claims(
    claims: list[Claim], roles: Roles, limits: LimitSettings = _USUAL_LIMITS
) -> list[CheckedClaim]:
    """Verifies the claims clip by clip, and returns them in their order."""
    by_clip = defaultdict(list)
    for place, claim in enumerate(claims):
        by_clip[claim.video].append(place)
    results: dict[int, CheckedClaim] = {}
    with progress("Verifying", len(by_clip)) as advance:
        for clip, places in by_clip.items():
            try:
                video = Video.within_limits(clip, limits)
                points = await verify([claims[i].text for i in places], video, roles)
                for place, point in zip(places, points, strict=True):
                    results[place] = CheckedClaim(claims[place], point)
            except BadVideo as fault:
                results |= {i: CheckedClaim(claims[i], None, str(fault)) for i in places}
            advance()
    return [results[place] for place in range(len(claims))]
