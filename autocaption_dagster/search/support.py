"""What the evidence says of a caption's statements: the pixels, the key points, the verifiers."""

from collections.abc import Collection, Sequence
from typing import Literal

from autocaption_dagster.protocols import CATEGORIES, Judge
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import KeyPoint
from autocaption_dagster.rules.categoriser import only_names
from autocaption_dagster.search.verification import needs_measuring, settled, verify
from autocaption_dagster.video.video import Video

Support = Literal["supported", "unknown", "guessed", "refuted"]
# Small verifiers confirm only half of what is true, so an unknown statement costs little.
# A guess earns nothing, or "possibly" would make any invention safe.
CREDIT: dict[str | None, float] = {
    "supported": 1.0,
    "unknown": 0.75,
    "guessed": 0.0,
    "refuted": -1.0,
}
_EVENT, _BARE_NAME = 2.0, 0.25  # Weights of key points. Any other has 1.
_FIRM_NO = 2.0  # Log-odds below a cut-off. Just below one, a statement is as often true as not.


async def support_for(
    statements: Sequence[str],
    points: Sequence[str],
    video: Video,
    roles: Roles,
    judge: Judge,
    rejected: Collection[str] = (),
) -> dict[str, Support | None]:
    """None where a model failed.

    What people `rejected` comes first, and then a measurement: a judge may take left for right.
    """
    found: dict[str, Support | None] = {
        text: "supported" if holds else "refuted"
        for text, holds in (await settled(statements, video, roles)).items()
    }
    found |= {text: "refuted" for text in statements if text in rejected}
    rest = [text for text in statements if text not in found]
    entailed = dict(zip(rest, await judge.entailed(points, rest), strict=True))
    found |= {text: "supported" if holds else None for text, holds in entailed.items()}
    doubtful = [text for text, holds in entailed.items() if holds is False]
    found |= {text: "unknown" for text in doubtful if needs_measuring(text, roles)}
    asked = [text for text in doubtful if not found[text]]
    return found | {point.text: _support(point) for point in await verify(asked, video, roles)}


def weight_of(point: str, category: str | None) -> float:
    """How much a caption earns by stating a key point."""
    if category in ("action", "camera"):
        return _EVENT
    custom = category not in (*CATEGORIES, None)  # That such a thing is there is what was asked.
    return _BARE_NAME if only_names(point) and not custom else 1.0


def _support(point: KeyPoint) -> Support | None:
    if point.passed is not False:
        return "supported" if point.passed else None
    firm = any(v.margin is not None and v.margin < v.cutoff - _FIRM_NO for v in point.verdicts)
    # A verifier with no margin has only its word, so it takes them all.
    unanimous = all(v.margin is None and v.accepted is False for v in point.verdicts)
    return "refuted" if firm or unanimous else "unknown"
