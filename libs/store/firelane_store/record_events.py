"""Turning what happens to a table into fires, in the transaction in which it happens."""

from collections.abc import Sequence

from sqlalchemy import Connection

from firelane_contracts.changes import Change, Rebuild
from firelane_contracts.definitions.tables import Table
from firelane_store.resources import Resource


def announce(connection: Connection, table: Resource[Table], changes: Sequence[Change]) -> None:
    """Call within `Store.write`, once the changes are written."""


def rebuilt(connection: Connection, table: Resource[Table], rebuild: Rebuild) -> None:
    """Call within `Store.write`."""
