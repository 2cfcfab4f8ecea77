"""What the record store tells the `table` trigger."""

from typing import NamedTuple


class Rebuild(NamedTuple):
    """A table was rebuilt as a whole, or that failed."""

    id: int | str
    """The same for a repeated report."""
    author: str
    at: float
    error: str | None = None
    """Set when it failed."""
    rows: int | None = None
