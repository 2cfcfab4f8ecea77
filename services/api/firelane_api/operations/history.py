"""Finding runs, and cancelling one."""

import asyncio
import heapq
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, func, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations import defined, run_views
from firelane_api.operations.health import nth_newest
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
from firelane_store.schema.runs import NOT_SUCCEEDED, fires, runs
from firelane_store.sequence import seq_at

# A sender has its run's id a moment before a runner has recorded the run.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.3)


class Filters(NamedTuple):
    automation: str | None = None
    workflow: str | None = None
    statuses: Sequence[RunStatus] = ()
    since: float | None = None
    until: float | None = None


async def listed(context: Context, caller: Caller, window: Window, filters: Filters) -> Page[Run]:
    return await context.store.read(_page, window, filters)


async def shown(context: Context, caller: Caller, id: str) -> Run:
    return await context.store.read(run_views.in_full, await _awaited(context, id))


async def payload(context: Context, caller: Caller, id: str) -> bytes:
    query = select(fires.c.record).where(fires.c.seq == (await _awaited(context, id)).seq)
    record = await context.store.read(lambda connection: connection.scalar(query))
    fire = read_fires(record) if record else None
    if not isinstance(fire, Fire) or fire.body is None:
        raise NotFound("payload for the run", id)
    try:
        return await bodies.unpack(fire.body, context.parts.blobs)
    except BlobMissing:
        raise NotFound("payload in the blob store for the run", id) from None


async def cancel(context: Context, caller: Caller, id: str) -> Run:
    """A run that is in a step stays `running`, and `stopping`, until that step ends."""
    await _awaited(context, id)
    await context.store.write(_cancel, caller, id)
    return await shown(context, caller, id)


async def _awaited(context: Context, id: str) -> Row[*tuple[Any, ...]]:
    for pause in (0, *_PAUSES):
        await asyncio.sleep(pause)
        if row := await context.store.read(_find, id):
            return row
    raise NotFound("run", id)


def _find(connection: Connection, id: str) -> Row[*tuple[Any, ...]] | None:
    return connection.execute(RUNS.where(runs.c.id == id)).first()


def _cancel(connection: Connection, caller: Caller, id: str) -> None:
    run, now = _find(connection, id), time.time()
    if run is None:
        raise NotFound("run", id)
    if run.ended_at and run.status != "cancelled":
        raise Conflict(f"The run has already ended as {run.status}.")
    if not (run.ended_at or run.stopping):
        endings.stop(
            connection, {run.seq: Verdict("cancelled", "by_hand", f"{caller.name} cancelled it.")}, now
        )
        audit.record(connection, caller.name, now, [audit.Change("cancel", "run", id)])


def _page(connection: Connection, window: Window, filters: Filters) -> Page[Run]:
    before = window.number() if filters.until is None else min(window.number(), seq_at(filters.until))
    span = [runs.c.seq < before, runs.c.seq >= seq_at(filters.since or 0)]
    ids = _definitions(connection, filters)
    # One walk down an index for each status, since no index has several of them in one order.
    seqs: list[int] = []
    for conditions in [_having(status) for status in set(filters.statuses)] or [[]]:
        seqs += _newest(connection, ids, [*span, *conditions], window.limit + 1)
    seqs.sort(reverse=True)
    page = seqs[: window.limit]
    rows = connection.execute(RUNS.where(among(runs.c.seq, page)).order_by(runs.c.seq.desc())).all()
    cursor = str(page[-1]) if len(seqs) > window.limit else None
    return {"items": run_views.in_brief(connection, rows), "next_cursor": cursor}


def _having(status: RunStatus) -> list[ColumnElement[bool]]:
    return [runs.c.status == status] + ([] if status == "succeeded" else [NOT_SUCCEEDED])


def _definitions(connection: Connection, filters: Filters) -> set[str] | None:
    """Whose runs are wanted; None is everyone's."""
    ids = None
    if filters.workflow:
        workflow = _id_of(connection, "workflow", filters.workflow)
        users = select(automations.c.id).where(automations.c.workflow_id == workflow)
        ids = {workflow, *connection.scalars(users)}
    if filters.automation:
        one = {_id_of(connection, "automation", filters.automation)}
        ids = one if ids is None else ids & one
    return ids


def _id_of(connection: Connection, kind: Kind, name: str) -> str:
    id: str | None = connection.scalar(select(definitions.c.id).where(defined.named(kind, name)))
    if id is None:
        raise NotFound(kind, name)
    return id


def _newest(
    connection: Connection, ids: set[str] | None, conditions: list[ColumnElement[bool]], count: int
) -> Sequence[int]:
    query = select(runs.c.seq).where(*conditions).order_by(runs.c.seq.desc()).limit(count)
    if ids is not None and len(ids) == 1:
        query = query.where(runs.c.definition_id == min(ids))
    elif ids is not None:
        contenders, floor = _narrowed(connection, ids, conditions, count)
        query = query.where(among(runs.c.definition_id, contenders), runs.c.seq >= floor)
    return connection.scalars(query).all()


def _narrowed(
    connection: Connection, ids: set[str], conditions: list[ColumnElement[bool]], count: int
) -> tuple[list[str], int]:
    """The definitions that can have a run among the newest `count`, and a `seq` that none of those is below.

    No index holds the runs of several definitions in one order, so this bounds what has to be sorted.
    """
    latest = select(nth_newest(1, *conditions), definitions.c.id).where(among(definitions.c.id, ids))
    leading = heapq.nlargest(count, ((seq, id) for seq, id in connection.execute(latest) if seq))
    contenders = [id for _, id in leading]
    if len(leading) == count:
        conditions = [*conditions, runs.c.seq >= leading[-1][0]]
    full_pages = select(func.max(nth_newest(count, *conditions))).where(among(definitions.c.id, contenders))
    return contenders, connection.scalar(full_pages) or (leading[-1][0] if len(leading) == count else 0)
