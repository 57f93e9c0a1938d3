"""The search tree and its arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean

from autocaption_dagster.rows import KeyPoint, TreeNode


@dataclass(eq=False)
class Node:
    id: int
    parent: Node | None
    action: str
    text: str = ""
    detail: str | None = None
    key_points: list[KeyPoint] = field(default_factory=list)
    failed: str | None = None  # The role whose replies could not be used.
    start_s: float | None = None
    end_s: float | None = None
    mc: float | None = None
    sm: float | None = None
    q: float = 0.0
    visits: int = 0
    children: list[Node] = field(default_factory=list)

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent


class Tree:
    def __init__(self) -> None:
        self.root = Node(0, None, "root")
        self.nodes = [self.root]

    def add(self, parent: Node, action: str) -> Node:
        child = Node(len(self.nodes), parent, action)
        parent.children.append(child)
        self.nodes.append(child)
        return child

    def select(self, exploration: float) -> Node:
        """The leaf with the highest Q + c·√N(parent) / (1 + N). Ties go by text."""

        def puct(leaf: Node) -> tuple[float, str]:
            parent_visits = leaf.parent.visits if leaf.parent else 0
            return leaf.q + exploration * sqrt(parent_visits) / (1 + leaf.visits), leaf.text

        return max((node for node in self.nodes if not node.children), key=puct)

    def back_up(self, expanded: Node) -> None:
        for node in (expanded, *expanded.ancestors()):
            node.visits += 1
            node.q = fmean(child.q for child in node.children)

    def rows(self, video_id: str) -> list[TreeNode]:
        return [
            TreeNode(
                video_id=video_id,
                node_id=node.id,
                parent_id=node.parent.id if node.parent else None,
                action=node.action,
                detail=node.detail,
                text=node.text,
                mc=node.mc,
                sm=node.sm,
                q=node.q,
                visits=node.visits,
                key_points=node.key_points,
                failed=node.failed,
                start_s=node.start_s,
                end_s=node.end_s,
            )
            for node in self.nodes
        ]


def q_value(mc: float, sm: float, alpha: float, beta: float) -> float:
    """Q is high for a description that is true (MC) and unlike those before it (SM)."""
    return float(alpha ** (1 - mc) * beta**sm)
