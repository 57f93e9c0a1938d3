"""What has been checked and found whole, so that an unchanged file is not checked again."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autocaption_dagster.hashing import digest


class Verified:
    """Its file only saves time, so any failure to use it is passed over."""

    def __init__(self, file: Path) -> None:
        self._file = file

    @cached_property
    def _states(self) -> set[bytes]:
        with suppress(OSError):
            return set(self._file.read_bytes().split())
        return set()

    def holds(self, state: object, check: Callable[[], bool]) -> bool:
        """`state` names what is checked, and changes whenever that may have."""
        if (line := digest(state).encode()) in self._states:
            return True
        if not check():
            return False
        self._states.add(line)
        with suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            with self._file.open("ab") as file:
                file.write(line + b"\n")
        return True

    def forget(self) -> None:
        """A failing disk changes bytes and leaves their stamps."""
        self._states.clear()
        with suppress(OSError):
            self._file.unlink()
