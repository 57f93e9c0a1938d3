"""What the pixels add to a searched tree: the camera, the cuts, and each thing that travels.

A describer that sees a few whole frames misses most movement. So measurement finds what moves, and
the describer only has to say what it is, from a close-up. These nodes are never selected.
"""

from collections.abc import Sequence

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.measurement import Proposal, Track, propose, propose_for
from autocaption_dagster.models.asking import ask_text
from autocaption_dagster.roles import Roles
from autocaption_dagster.rows import KeyPoint
from autocaption_dagster.rules.extractor import subject_of
from autocaption_dagster.rules.grammar import sentences
from autocaption_dagster.search.actions import request_for, write
from autocaption_dagster.search.mcts import evaluate
from autocaption_dagster.search.tree import Node, Tree
from autocaption_dagster.search.verification import measurements_of, verify
from autocaption_dagster.settings.search import SearchSettings
from autocaption_dagster.video.close_up import CloseUp
from autocaption_dagster.video.video import Video


async def add_evidence(
    tree: Tree, video: Video, roles: Roles, settings: SearchSettings, seed: int
) -> None:
    if not (roles.measures and settings.iterations):
        return
    measurements = await measurements_of(video, roles)
    _add_measured(tree, tree.root, propose(measurements))
    travelling = [track for track in measurements.tracks if track.legs]
    for track in travelling[: settings.tracks]:
        node, closer = tree.add(tree.root, "track"), video.closer(close_up_of(track, travelling))
        node.start_s, node.end_s = track.start_s, track.end_s
        await _describe(node, closer, roles, settings, seed)
        await evaluate([node], closer, roles, settings)
        node.detail = await _verified_name(node, closer, roles)
        if node.detail:
            _add_measured(tree, node, propose_for(track, node.detail))


def close_up_of(track: Track, travelling: Sequence[Track]) -> CloseUp:
    """Early and late in its longest travel, with the other things that travel hidden."""
    leg = max(track.legs, key=lambda leg: leg.distance)
    boxes = [box for box in track.boxes if leg.start_s <= box.time_s <= leg.end_s]
    shown = boxes[len(boxes) // 4], boxes[3 * len(boxes) // 4]
    others = [box for other in travelling if other is not track for box in other.boxes]
    return CloseUp(
        times=tuple(box.time_s for box in shown),
        boxes=tuple(box.sides for box in shown),
        hidden=tuple(tuple(o.sides for o in others if o.time_s == box.time_s) for box in shown),
    )


async def _describe(
    node: Node, closer: Video, roles: Roles, settings: SearchSettings, seed: int
) -> None:
    requests = [
        request_for(question, settings, seed_from(seed, closer.cache_key, number), short=True)
        for number, question in enumerate(roles.prompts["tracks"]["close_up"])
    ]
    write(node, await ask_text(roles.describer, closer, requests))
    # What is said of the framing is true only of the crop.
    node.text = " ".join(filter(subject_of, sentences(node.text)))


async def _verified_name(node: Node, closer: Video, roles: Roles) -> str | None:
    """The first subject of the node's sentences that is one thing, and that the verifiers see."""
    subjects = filter(None, map(subject_of, sentences(node.text)))
    names = [name for name in subjects if name.startswith(("a ", "an "))]
    seen = await verify([f"There is {name}." for name in names], closer, roles)
    return next((name for name, point in zip(names, seen, strict=True) if point.passed), None)


def _add_measured(tree: Tree, parent: Node, proposals: Sequence[Proposal]) -> None:
    for proposal in proposals:
        node = tree.add(parent, "measured")
        node.text, node.start_s, node.end_s = proposal.text, proposal.start_s, proposal.end_s
        node.key_points = [KeyPoint.measured(proposal.text, True)]
