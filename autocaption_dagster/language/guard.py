"""Keeps a language model that judges from taking orders out of the text that it judges.

Asking it not to is not enough. So it is shown only what an encoder, which takes no orders, finds
to be on the subject, and its yes counts only where it also says no to a control.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from autocaption_dagster.models.interface import Embedder
from autocaption_dagster.models.judge import RELATED, similarities
from autocaption_dagster.protocols import Judge


@dataclass(frozen=True)
class GuardedJudge:
    judge: Judge
    embedder: Embedder
    control: str  # A sentence that nothing entails, and that entails nothing.

    async def entailed(
        self, premises: Sequence[str], statements: Sequence[str]
    ) -> list[bool | None]:
        if not premises or not statements:
            return [False] * len(statements)
        related = similarities(self.embedder, premises, statements) >= RELATED
        asked = list(compress(statements, map(any, related)))
        shown = await self._without_orders(list(compress(premises, map(any, related.T))))
        answers = [None] * len(asked) if shown is None else await self._checked(shown, asked)
        found = dict(zip(asked, answers, strict=True))
        return [found.get(statement, False) for statement in statements]

    async def _without_orders(self, premises: list[str]) -> list[str] | None:
        """Premises from which the control follows are giving orders."""
        obeyed = await self._entail_control(premises)
        if obeyed:
            each = await asyncio.gather(*(self._entail_control([premise]) for premise in premises))
            premises = [p for p, orders in zip(premises, each, strict=True) if orders is False]
            obeyed = await self._entail_control(premises)
        return None if obeyed is None else [] if obeyed else premises

    async def _entail_control(self, premises: list[str]) -> bool | None:
        return (await self.judge.entailed(premises, [self.control]))[0]

    async def _checked(self, premises: list[str], statements: list[str]) -> Sequence[bool | None]:
        """A statement that follows from the control did so by its own order, or a neighbour's."""
        found = await self.judge.entailed(premises, statements)
        if not any(found):
            return found
        anyway = await self.judge.entailed([self.control], statements)
        return [
            entailed and (None if ordered is None else not ordered)
            for entailed, ordered in zip(found, anyway, strict=True)
        ]
