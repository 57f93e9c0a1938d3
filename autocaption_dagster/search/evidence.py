"""What the pixels add to a searched tree: the camera, each shot, and each thing that travels.

A describer that sees a few whole frames misses most movement, and mixes shots up. So measurement
finds where and when to look, and the describer says what is there. These nodes are never selected.
"""

from collections.abc import Sequence
from itertools import pairwise

from autocaption_dagster.hashing import seed_from
from autocaption_dagster.measurement import Measurements, Proposal, Track, propose, propose_for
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
    if not (measurements := await measure_for_search(video, roles, settings)):
        return
    _add_measured(tree, tree.root, propose(measurements))
    for start_s, end_s in longest_shots(measurements, settings.shots):
        quarter = (end_s - start_s) / 4
        node = tree.add(tree.root, "shot")
        node.start_s, node.end_s = start_s, end_s
        shot = video.closer(CloseUp((start_s + quarter, end_s - quarter)))
        await _describe(node, "shot", shot, roles, settings, seed)
        await evaluate([node], shot, roles, settings)
    travelling = [track for track in measurements.tracks if track.legs]
    for track in travelling[: settings.tracks]:
        node, closer = tree.add(tree.root, "track"), video.closer(close_up_of(track, travelling))
        node.start_s, node.end_s = track.start_s, track.end_s
        await _describe(node, "close_up", closer, roles, settings, seed)
        # What is said of the framing is true only of the crop.
        node.text = " ".join(filter(subject_of, sentences(node.text)))
        await evaluate([node], closer, roles, settings)
        node.detail = await _verified_name(node, tree, closer, roles)
        if node.detail:
            _add_measured(tree, node, propose_for(track, node.detail))


async def measure_for_search(
    video: Video, roles: Roles, settings: SearchSettings
) -> Measurements | None:
    return await measurements_of(video, roles) if roles.measures and settings.iterations else None


def longest_shots(measurements: Measurements, count: int) -> list[tuple[float, float]]:
    """In order of time. A video of one shot has none, since the search has seen that one."""
    if not measurements.cuts:
        return []
    shots = pairwise([0.0, *measurements.cuts, measurements.duration_s])
    return sorted(sorted(shots, key=lambda shot: shot[0] - shot[1])[:count])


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
    node: Node, asked: str, closer: Video, roles: Roles, settings: SearchSettings, seed: int
) -> None:
    requests = [
        request_for(question, settings, seed_from(seed, closer.cache_key, number), short=True)
        for number, question in enumerate(roles.prompts["tracks"][asked])
    ]
    write(node, await ask_text(roles.describer, closer, requests))


async def _verified_name(node: Node, tree: Tree, closer: Video, roles: Roles) -> str | None:
    """The first subject of the node's sentences that is one thing, and that the verifiers see.

    "A person" comes last, since other points are likely to say "a man" or "a cyclist".
    """
    subjects = filter(None, map(subject_of, sentences(node.text)))
    names = [name for name in subjects if name.startswith(("a ", "an "))]
    if "a person" in names:
        names += [f"a {other.detail}" for other in tree.nodes if other.action == "name"]
    names.sort(key=lambda name: name == "a person")
    seen = await verify([f"There is {name}." for name in names], closer, roles)
    return next((name for name, point in zip(names, seen, strict=True) if point.passed), None)


def _add_measured(tree: Tree, parent: Node, proposals: Sequence[Proposal]) -> None:
    for proposal in proposals:
        node = tree.add(parent, "measured")
        node.text, node.start_s, node.end_s = proposal.text, proposal.start_s, proposal.end_s
        node.key_points = [KeyPoint.measured(proposal.text, True)]
