"""Bringing a table's records along when its fields change."""

from sqlalchemy import Connection

from firelane_api.callers import Caller
from firelane_api.operations.applying.edits import Edits


def check(connection: Connection, edits: Edits) -> None:
    """For a dry run. Raises Unacceptable, and may add to the warnings."""


def reshape(connection: Connection, caller: Caller, edits: Edits, now: float) -> None:
    """In the transaction that saves the new versions. Raises Unacceptable."""
