"""Who changed what."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, insert

from firelane_contracts import jsontext
from firelane_platform.database.sql import Bulk
from firelane_store.schema.organization import audit
from firelane_store.sequence import next_seq

FIRELANE = "firelane"
"""The actor of changes that no person made."""

_INSERT = Bulk(lambda _: insert(audit))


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
