"""Union-find over names. SciPy's would take longer to import than a run with nothing to do."""

from collections.abc import Iterable


class DisjointSets:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._parents: dict[str, str] = {}
        for one, other in pairs:
            self.join(one, other)

    def root(self, name: str) -> str:
        parents = self._parents
        while (parent := parents.get(name, name)) != name:
            parents[name], name = parents.get(parent, parent), parent
        return name

    def join(self, one: str, other: str) -> None:
        if (root := self.root(one)) != (other_root := self.root(other)):
            self._parents[root] = other_root
