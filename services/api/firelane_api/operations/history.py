"""Finding runs, and cancelling one."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations import defined, run_search, run_views
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.run_views import RUNS, Run
from firelane_contracts import bodies
from firelane_contracts.admission import Verdict
from firelane_contracts.events import Fire, read_fires
from firelane_contracts.model import Kind
from firelane_contracts.statuses import RunStatus
from firelane_platform.blobs import BlobMissing
from firelane_platform.database.sql import among
from firelane_store import audit, endings
from firelane_store.schema.definitions import automations, definitions
from firelane_store.schema.runs import fires, runs
from firelane_store.sequence import seq_at

# A sender has its run's id a moment before a runner has recorded the run.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.3)


class Filters(NamedTuple):
    automation: str | None = None
    workflow: str | None = None
    statuses: Sequence[RunStatus] = ()
    since: float | None = None
    until: float | None = None


async def listed(
    context: Context, caller: Caller, window: Window, filters: Filters, *, with_steps: bool = True
) -> Page[Run]:
    return await context.store.read(_page, caller, window, filters, with_steps)


async def shown(context: Context, caller: Caller, id: str) -> Run:
    return await context.store.read(run_views.in_full, await awaited(context, caller, id))


async def payload(context: Context, caller: Caller, id: str) -> bytes:
    fire = await context.store.read(fire_of, (await awaited(context, caller, id)).seq)
    if fire is None or fire.body is None:
        raise NotFound("payload for the run", id)
    try:
        return await bodies.unpack(fire.body, context.parts.blobs)
    except BlobMissing:
        raise NotFound("payload in the blob store for the run", id) from None


async def cancel(context: Context, caller: Caller, id: str) -> None:
    """A run that is in a step stays `running`, and `stopping`, until that step ends."""
    caller.must_edit((await awaited(context, caller, id)).project, "run", id)
    await context.store.write(_cancel, caller, id)


async def awaited(context: Context, caller: Caller, id: str) -> Row[*tuple[Any, ...]]:
    """One that they may not read takes as long to refuse as one that does not exist."""
    for pause in (0, *_PAUSES):
        await asyncio.sleep(pause)
        if row := await context.store.read(find, caller, id):
            return row
    raise NotFound("run", id)


def find(connection: Connection, caller: Caller, id: str) -> Row[*tuple[Any, ...]] | None:
    row = connection.execute(RUNS.where(runs.c.id == id)).first()
    return row if row and caller.may_read(row.project) else None


def fire_of(connection: Connection, seq: int) -> Fire | None:
    record = connection.scalar(select(fires.c.record).where(fires.c.seq == seq))
    fire = read_fires(record) if record else None
    return fire if isinstance(fire, Fire) else None


def _cancel(connection: Connection, caller: Caller, id: str) -> None:
    run, now = find(connection, caller, id), time.time()
    if run is None:
        raise NotFound("run", id)
    if run.ended_at and run.status != "cancelled":
        raise Conflict(f"The run has already ended as {run.status}.")
    if not (run.ended_at or run.stopping):
        endings.stop(
            connection, {run.seq: Verdict("cancelled", "by_hand", f"{caller.name} cancelled it.")}, now
        )
        audit.record(connection, caller.name, now, [audit.Change("cancel", "run", id)])


def _page(
    connection: Connection, caller: Caller, window: Window, filters: Filters, with_steps: bool
) -> Page[Run]:
    before = window.number() if filters.until is None else min(window.number(), seq_at(filters.until))
    search = run_search.Search(
        connection, _definitions(connection, caller, filters), seq_at(filters.since or 0), before
    )
    seqs, cursor = search.page(filters.statuses, window.limit)
    rows = connection.execute(RUNS.where(among(runs.c.seq, seqs))).all()
    items = run_views.in_brief(connection, sorted(rows, key=lambda row: -row.seq), with_steps=with_steps)
    return {"items": items, "next_cursor": str(cursor) if cursor else None}


def _definitions(connection: Connection, caller: Caller, filters: Filters) -> set[str] | None:
    """Whose runs are wanted; None is everyone's."""
    if caller.is_admin and not (filters.workflow or filters.automation):
        return None
    query = select(definitions.c.id).where(caller.readable(definitions.c.project))
    if filters.workflow:
        workflow = _id_of(connection, caller, "workflow", filters.workflow)
        users = select(automations.c.id).where(automations.c.workflow_id == workflow)
        query = query.where((definitions.c.id == workflow) | definitions.c.id.in_(users))
    if filters.automation:
        query = query.where(definitions.c.id == _id_of(connection, caller, "automation", filters.automation))
    return set(connection.scalars(query))


def _id_of(connection: Connection, caller: Caller, kind: Kind, name: str) -> str:
    query = select(definitions.c.id).where(defined.named(kind, name), caller.readable(definitions.c.project))
    id: str | None = connection.scalar(query)
    if id is None:
        raise NotFound(kind, name)
    return id
