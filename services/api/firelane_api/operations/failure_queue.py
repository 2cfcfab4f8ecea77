"""The failure queue: one item for each incident, until a person has dealt with it."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, select, update

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.inbox import Told, seq_of, told
from firelane_api.operations.paging import Page, Window
from firelane_contracts.rules import Rules
from firelane_store import audit
from firelane_store.schema.alerts import failure_queue, incidents
from firelane_store.schema.definitions import definitions

Status = Literal["open", "acknowledged", "abandoned"]
Action = Literal["acknowledge", "abandon"]

_AFTER: dict[Action, Status] = {"acknowledge": "acknowledged", "abandon": "abandoned"}
# Dead letters have no definition and so no project, which leaves them to the admins.
_ITEMS = (
    select(failure_queue, *incidents.c["since", "failures", "ended_at"], definitions.c.project)
    .outerjoin_from(failure_queue, incidents, incidents.c.id == failure_queue.c.incident)
    .outerjoin(definitions, definitions.c.id == failure_queue.c.definition_id)
)


class Failure(Told):
    urgency: Literal["high"]
    status: Status
    failures: int | None
    since: Time | None
    """When the incident began, which may be before it was announced."""
    ended_at: Time | None
    can_handle: bool
    can_rerun: bool
    handled_by: str | None
    handled_at: Time | None


async def listed(
    context: Context, caller: Caller, window: Window, status: Status, automation: str | None
) -> Page[Failure]:
    query = _visible(caller).where(failure_queue.c.status == status)
    if automation:
        query = query.where(failure_queue.c.automation == automation)
    rows, cursor = await context.store.read(window.newest_first, query, failure_queue.c.seq)
    return {"items": [_failure(row, caller, context.catalog.rules) for row in rows], "next_cursor": cursor}


async def handle(context: Context, caller: Caller, id: str, action: Action) -> Failure:
    return await context.store.write(_handle, caller, id, action, context.catalog.rules)


def _handle(connection: Connection, caller: Caller, id: str, action: Action, rules: Rules) -> Failure:
    this, status, now = failure_queue.c.seq == seq_of(id, "failure"), _AFTER[action], time.time()
    query = _visible(caller).where(this)
    row = connection.execute(query.with_for_update(of=failure_queue)).first()
    if row is None:
        raise NotFound("failure", id)
    caller.must_edit(row.project, "failure", id)
    if row.status != status:
        if row.status == "abandoned":
            raise Conflict(f"{row.handled_by} has already abandoned it.")
        handled = {"status": status, "handled_by": caller.name, "handled_at": now}
        connection.execute(update(failure_queue).where(this).values(handled))
        audit.record(connection, caller.name, now, [audit.Change(action, "failure", id)])
    return _failure(connection.execute(query).one(), caller, rules)


def _visible(caller: Caller) -> Select[*tuple[Any, ...]]:
    if caller.is_admin:
        return _ITEMS
    # As a set made once, so that an item they may not see costs no look at its definition.
    theirs = select(definitions.c.id).where(caller.readable(definitions.c.project)).correlate(None)
    return _ITEMS.where(failure_queue.c.definition_id.in_(theirs))


def _failure(row: Row[*tuple[Any, ...]], caller: Caller, rules: Rules) -> Failure:
    return {
        **told(row),
        "urgency": "high",
        "status": row.status,
        "failures": row.failures or None,
        "since": time_of(row.since),
        "ended_at": time_of(row.ended_at),
        "can_handle": row.status != "abandoned" and caller.may_edit(row.project),
        "can_rerun": row.run_id is not None and caller.may_run(row.project, rules),
        "handled_by": row.handled_by,
        "handled_at": time_of(row.handled_at),
    }
