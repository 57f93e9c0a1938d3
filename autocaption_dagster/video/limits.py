"""The limits on a video's size and length."""

from autocaption_dagster.errors import BadVideo

_ADVICE = "split it with `autocaption cut`"


def size_fault(size: int, gigabytes: float) -> str | None:
    if size > gigabytes * 1e9:
        return f"it is larger than limits.gigabytes ({gigabytes:g}); {_ADVICE}"
    return None


def check_duration(duration_s: float, longest_s: float | None) -> None:
    if longest_s and duration_s > longest_s:
        raise BadVideo(
            f"it is longer than limits.seconds ({longest_s:g}), so a few frames cannot show it; "
            + _ADVICE
        )
