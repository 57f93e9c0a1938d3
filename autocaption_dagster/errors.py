"""The two failures that are not bugs, and the lists in their messages."""

from collections.abc import Collection


class UserError(Exception):
    """Something that the user can put right. It stops the run, and its message is one line."""


class BadVideo(Exception):
    """One video cannot be used. It is quarantined with this message, and its batch goes on."""


def some_of(names: Collection[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more
