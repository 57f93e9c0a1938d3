"""The limits on a video's size and length."""

from autocaption_dagster.errors import BadVideo

_ADVICE = "split it with `autocaption cut`"
LONGEST_HOURS = 12


class TooLong(BadVideo):
    """It cannot be one video, but may be cut into clips."""


def size_fault(size: int, gigabytes: float) -> str | None:
    if size > gigabytes * 1e9:
        return f"it is larger than limits.gigabytes ({gigabytes:g})"
    return None


def check_duration(duration_s: float, longest_s: float | None) -> None:
    if longest_s and duration_s > longest_s:
        raise TooLong(
            f"it is longer than limits.seconds ({longest_s:g}), so a few frames cannot show it; "
            + _ADVICE
        )


def check_hours(duration_s: float) -> None:
    if duration_s > LONGEST_HOURS * 3600:
        raise BadVideo(f"it is longer than {LONGEST_HOURS} hours, which is the limit for a file")
