"""A request that failed, and what its answer says should be done about it."""

import re
from dataclasses import dataclass
from typing import Any

# A server may refuse these, and still do the work without them.
_DISPENSABLE = ("logprobs", "seed", "top_k", "repetition_penalty", "temperature", "top_p")
_TOO_MUCH = re.compile(
    r"context[ _](?:length|size|window)|max(?:imum)?[ _]model[ _]len|too (?:long|large|many tokens)"
    r"|exceeds the maximum",
    re.I,
)
_ANY_VALUE = r"""\\*["']? ?[:=] ?\\*["']?(?:[-\d]|true)"""


@dataclass
class Fault(Exception):
    """Nothing here holds the key, which some servers quote back."""

    cause: str  # One line.
    status: int | None = None  # None if no answer came.
    said: str = ""  # The whole answer.
    kinds: str = ""  # Its error's `code` and `type`.
    retry_after: str = ""
    may_be_billed: bool = False  # It timed out or broke off, so it may have been served.

    @property
    def filtered(self) -> bool:
        return "content_filter" in self.kinds or "content_policy" in self.kinds

    @property
    def bad_request(self) -> bool:
        return self.status in (400, 413, 422)

    @property
    def too_much(self) -> bool:
        """The request is larger than the model or its server takes."""
        return self.status == 413 or bool(_TOO_MUCH.search(f"{self.kinds} {self.cause}"))

    def refused_fields(self, body: dict[str, Any]) -> set[str]:
        """Those that it complains of, and not those that it only quotes back with the request."""
        if not self.bad_request or self.too_much:
            return set()
        sent, said = [field for field in _DISPENSABLE if field in body], self.said.lower()
        pairs = {field: rf"{field}{_ANY_VALUE}" for field in sent}
        if sum(bool(re.search(pair, said)) for pair in pairs.values()) > 1:
            said = re.sub("|".join(pairs.values()), "", said)
        named = {field for field in sent if re.search(rf"{field}\b", said)}
        return named | ({"top_logprobs"} if "logprobs" in named else set())
