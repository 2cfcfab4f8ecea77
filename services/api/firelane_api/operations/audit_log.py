"""Reading who changed what."""

from typing import Any

from sqlalchemy import ColumnElement, or_, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.forms import Time
from firelane_api.operations.paging import Page, Window
from firelane_contracts import jsontext
from firelane_contracts.moments import rfc3339
from firelane_store.schema.definitions import definitions
from firelane_store.schema.organization import audit


class AuditEntry(TypedDict):
    at: Time
    actor: str
    action: str
    kind: str
    name: str
    detail: Any


async def listed(context: Context, caller: Caller, window: Window, **wanted: str | None) -> Page[AuditEntry]:
    query = select(audit).where(*(audit.c[column] == value for column, value in wanted.items() if value))
    query = query if caller.is_admin else query.where(_visible_to(caller))
    rows, cursor = await context.store.read(window.newest_first, query, audit.c.seq)
    items: list[AuditEntry] = [
        {
            "at": rfc3339(row.at),
            "actor": row.actor,
            "action": row.action,
            "kind": row.kind,
            "name": row.name,
            "detail": jsontext.loads(row.detail or b"null"),
        }
        for row in rows
    ]
    return {"items": items, "next_cursor": cursor}


def _visible_to(caller: Caller) -> ColumnElement[bool]:
    """What they did, and the history of what they can read. An earlier bearer of its name is not it."""
    defined = select(definitions.c.id).where(
        definitions.c.kind == audit.c.kind,
        definitions.c.name == audit.c.name,
        definitions.c.created_at <= audit.c.at,
        caller.readable(definitions.c.project),
    )
    of_project = (audit.c.kind == "project") & caller.readable(audit.c.name)
    return or_(audit.c.actor == caller.name, defined.exists(), of_project)
