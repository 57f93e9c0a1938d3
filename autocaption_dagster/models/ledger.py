"""What one run has spent: its rows of `model_calls`."""

from collections import Counter, defaultdict
from dataclasses import asdict

from autocaption_dagster.models.metered import Account
from autocaption_dagster.store.tables import Row


class Ledger:
    def __init__(self) -> None:
        self.stage: tuple[str | None, str | None] = (None, None)  # A table and its recipe's id.
        self._accounts: dict[tuple[object, ...], Account] = defaultdict(Account)
        self._videos: Counter[object] = Counter()

    def account(self, role: str, model: str) -> Account:
        return self._accounts[*self.stage, role, model]

    def count_video(self) -> None:
        self._videos[self.stage] += 1

    @property
    def videos(self) -> int:
        """Those that this run has done in the present stage."""
        return self._videos[self.stage]

    def rows(self) -> list[Row]:
        return [
            dict(zip(("stage", "recipe", "role", "model"), key, strict=True))
            | {"videos": self._videos[key[:2]]}
            | asdict(account)
            for key, account in self._accounts.items()
            if account.calls or account.cached
        ]
