"""What the record store tells the triggers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Fields = Mapping[str, Any]


class Change(NamedTuple):
    """One record before and after one write. Both hold all its fields, in their stored JSON form."""

    id: int | str
    """Names this change for good: its key in the log of changes."""
    record: str
    before: Fields | None
    """None when the record was created."""
    after: Fields | None
    """None when it was deleted."""
    author: str
    at: float
    depth: int = 0
    """How many automations came before this change in its chain."""
    traceparent: str | None = None


class Rebuild(NamedTuple):
    """A table was rebuilt as a whole, or that failed."""

    id: int | str
    """The same for a repeated report."""
    author: str
    at: float
    error: str | None = None
    """Set when it failed."""
    rows: int | None = None
