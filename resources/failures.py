"""Users' mistakes, in Dagster's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from autocaption_dagster.errors import UserError


@contextmanager
def user_errors_as_failures() -> Iterator[None]:
    """The run page then leads with the message."""
    try:
        yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
