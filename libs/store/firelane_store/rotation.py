"""Where a schedule's next slot begins, after one that had more matching records than its limit."""

from sqlalchemy import Connection, delete, select

from firelane_contracts import ids
from firelane_platform.database.bulk import overwrite
from firelane_store.schema.runs import paces

# Longer than the gap between any two slots, which for 29 February can be eight years.
_KEPT_SECONDS = 9 * 366 * 86_400
_SAVE = overwrite(paces)


def last_taken(connection: Connection, automation: str) -> str:
    """A record's id, or empty to begin with the oldest."""
    return (connection.scalar(select(paces.c.state).where(paces.c.name == _name(automation))) or b"").decode()


def stop_at(connection: Connection, automation: str, record: str, now: float) -> None:
    _SAVE(
        connection, [{"name": _name(automation), "state": record.encode(), "expires_at": now + _KEPT_SECONDS}]
    )


def reset(connection: Connection, automation: str) -> None:
    connection.execute(delete(paces).where(paces.c.name == _name(automation)))


def _name(automation: str) -> str:
    return ids.derived(automation, "rotation")
