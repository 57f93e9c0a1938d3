"""Monte Carlo tree search over descriptions of a video (AutoCaption, arXiv 2506.11155)."""

from itertools import islice
from statistics import fmean

from autocaption_dagster.roles import Roles
from autocaption_dagster.search.actions import Actions
from autocaption_dagster.search.stopping import Finds
from autocaption_dagster.search.tree import Node, Tree, q_value
from autocaption_dagster.search.verification import verify
from autocaption_dagster.settings.search import SearchSettings
from autocaption_dagster.video.video import Video


async def search(video: Video, roles: Roles, settings: SearchSettings, seed: int) -> Tree:
    tree = Tree()
    if not settings.iterations:
        return tree
    actions = Actions(tree, video, roles, settings, seed)
    await evaluate(await actions.overall(), video, roles, settings)
    tree.back_up(tree.root)
    finds = Finds(roles.embedder, settings.patience)
    for _ in range(settings.iterations):
        if finds.have_dried_up(tree.nodes):
            break
        leaf = tree.select(settings.exploration)
        children = await actions.expand(leaf)
        await evaluate(children, video, roles, settings)
        tree.back_up(leaf)
    return tree


async def evaluate(nodes: list[Node], video: Video, roles: Roles, settings: SearchSettings) -> None:
    extracted = await roles.extractor.extract([node.text for node in nodes])
    stated = [text for texts in extracted for text in texts or ()]
    verified = iter(await verify(stated, video, roles, second_opinions=settings.second_opinions))
    for node, texts in zip(nodes, extracted, strict=True):
        node.key_points = list(islice(verified, len(texts or ())))
        node.failed = node.failed or ("extractor" if texts is None else None)
        node.mc = share_passed(node)
        node.sm = similarity_to_path(node, roles)
        node.q = q_value(node.mc or 0, node.sm, settings.alpha, settings.beta)


def share_passed(node: Node) -> float | None:
    """The share of the points with a verdict that passed. None if failures left no such point."""
    known = [point.passed for point in node.key_points if point.passed is not None]
    if known:
        return fmean(known)
    return None if node.failed or node.key_points else 0.0


def similarity_to_path(node: Node, roles: Roles) -> float:
    earlier = [ancestor.text for ancestor in node.ancestors() if ancestor.text]
    if not earlier or not node.text:
        return 0.0
    vectors = roles.embedder.embed([node.text, *earlier])
    return float((vectors[1:] @ vectors[0]).mean())
