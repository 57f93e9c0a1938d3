"""When a search has stopped finding things."""

from collections.abc import Sequence

from autocaption_dagster.models.interface import Embedder, Vectors
from autocaption_dagster.rows import TreeNode
from autocaption_dagster.search.tree import Node

_RESTATED = 0.9  # A point so like an earlier one is no find.


class Finds:
    """Follows one growing tree. With a `patience` of 0, it never dries up."""

    def __init__(self, embedder: Embedder, patience: int) -> None:
        self._embedder, self._patience = embedder, patience
        self._passed: dict[str, Vectors] = {}
        self._barren = -1  # Iterations in a row with no find. The first look follows none.

    def have_dried_up(self, nodes: Sequence[Node | TreeNode]) -> bool:
        """To be asked before each iteration."""
        if not self._patience:
            return False
        passed = (point.text for node in nodes for point in node.key_points if point.passed)
        new = [text for text in dict.fromkeys(passed) if text not in self._passed]
        vectors: list[Vectors] = [*self._embedder.embed(new)] if new else []
        found = any(all(v @ old < _RESTATED for old in self._passed.values()) for v in vectors)
        self._passed |= zip(new, vectors, strict=True)
        self._barren = 0 if found else self._barren + 1
        return self._barren >= self._patience
