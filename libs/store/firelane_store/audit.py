"""Who changed what."""

from typing import Any, NamedTuple

from sqlalchemy import Connection

from firelane_contracts import jsontext
from firelane_platform.database.bulk import inserts
from firelane_store.schema.organization import audit
from firelane_store.sequence import next_seq

FIRELANE = "firelane"
"""The actor of changes that no person made."""

_INSERT = inserts(audit)


class Change(NamedTuple):
    action: str
    kind: str
    name: str
    detail: Any = None
    """Never a secret, a URL's token or a trigger address."""


def record(connection: Connection, actor: str, now: float, changes: list[Change]) -> None:
    rows = [
        {
            **change._asdict(),
            "seq": next_seq(),
            "at": now,
            "actor": actor,
            "detail": jsontext.dumps(change.detail),
        }
        for change in changes
    ]
    _INSERT(connection, rows)
