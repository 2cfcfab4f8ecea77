"""Starting, watching and cancelling replays, and rerunning one run."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, insert, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound
from firelane_api.operations import defined, settings
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.replaying import attempts, reruns, working
from firelane_api.operations.replaying.orders import EndedStatus, Mode, NewReplay, Order, Progress, Rerun
from firelane_contracts import ids
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import LIVE
from firelane_store import audit
from firelane_store.schema.definitions import definitions
from firelane_store.schema.replays import replays
from firelane_store.schema.runs import runs
from firelane_store.sequence import next_seq

ReplayStatus = Literal["dry_run", "running", "done", "cancelled", "failed"]


class PassedOver(TypedDict):
    reason: str
    detail: str
    count: int


class Replay(TypedDict):
    id: str | None
    mode: Mode
    status: ReplayStatus
    dry_run: bool
    automation: str | None
    statuses: list[EndedStatus]
    topic: str
    since: Time | None
    until: Time
    rate: int | None
    count: int
    without_run: int | None
    passed_over: list[PassedOver]
    error: str | None
    started_by: str
    started_at: Time
    ended_at: Time | None


class RerunStarted(TypedDict):
    run_id: str
    rerun_of: str | None


_DETAILS = reruns.OBSTACLES | {"has_run": "it has a run", "unreadable": "it is not a readable event"}


async def start(context: Context, caller: Caller, request: NewReplay) -> Replay:
    caller.must_be_admin("replay")
    name = request.automation
    definition = (await context.store.read(defined.find, "automation", name)).id if name else None
    order, progress = Order.of(request, caller.name, definition, time.time()), Progress()
    if not request.dry_run:
        return await context.store.write(_create, order)
    async for batch in working.batches(context, order.model_copy(update={"rate": None}), {}):
        progress.add(batch)
    return _view(order, progress)


async def listed(context: Context, caller: Caller, window: Window) -> Page[Replay]:
    caller.must_be_admin("see replays")
    rows, cursor = await context.store.read(window.newest_first, select(replays), replays.c.seq)
    return {"items": [_stored(row) for row in rows], "next_cursor": cursor}


async def shown(context: Context, caller: Caller, id: str) -> Replay:
    caller.must_be_admin("see replays")
    return await context.store.read(_find, id)


async def cancel(context: Context, caller: Caller, id: str) -> Replay:
    caller.must_be_admin("cancel a replay")
    return await context.store.write(_cancel, caller, id)


async def rerun(context: Context, caller: Caller, id: str, request: Rerun) -> RerunStarted:
    order = Order.of(NewReplay(mode="rerun", **dict(request)), caller.name, None, time.time())
    made = await context.store.read(_one_rerun, caller, order, id)
    await context.store.write(audit.record, caller.name, order.at, [audit.Change("rerun", "run", id)])
    await context.parts.bus.publish([await reruns.message(context, made)])
    return {"run_id": made.fire.id, "rerun_of": made.fire.rerun_of}


def _one_rerun(connection: Connection, caller: Caller, order: Order, id: str) -> reruns.Made:
    found = attempts.where(connection, runs.c.id == id)
    if not found:
        raise NotFound("run", id)
    project = select(definitions.c.project).where(definitions.c.id == found[0].definition_id)
    caller.must_run(connection.execute(project).scalar_one(), "run", id, settings.load(connection))
    if found[0].status in LIVE:
        raise Conflict(f"The run is still {found[0].status}.", run_id=id)
    delivery = attempts.around(connection, found)[id]
    (made,) = reruns.make(connection, order, [delivery])
    if made == "already_rerun":
        other = delivery.settling or delivery[-1]
        detail = f"It was rerun as {other.id} ({other.status}), so it runs again only if that is forced."
        raise Conflict(detail, run_id=other.id, reason=made)
    if isinstance(made, str):
        raise Conflict(f"The run cannot be rerun: {reruns.OBSTACLES[made]}.", reason=made)
    return made


def _create(connection: Connection, order: Order) -> Replay:
    id = ids.fresh()
    stored = {"request": order.model_dump_json().encode(), "progress": b"{}"}
    connection.execute(
        insert(replays).values(seq=next_seq(), id=id, status="running", held_until=0, epoch=0, **stored)
    )
    audit.record(connection, order.by, order.at, [audit.Change("start", "replay", id, order.model_dump())])
    return _find(connection, id)


def _cancel(connection: Connection, caller: Caller, id: str) -> Replay:
    now = time.time()
    ending = update(replays).where(replays.c.id == id, replays.c.ended_at.is_(None))
    if connection.execute(ending.values(status="cancelled", error=None, ended_at=now)).rowcount:
        audit.record(connection, caller.name, now, [audit.Change("cancel", "replay", id)])
    return _find(connection, id)


def _find(connection: Connection, id: str) -> Replay:
    row = connection.execute(select(replays).where(replays.c.id == id)).first()
    if row is None:
        raise NotFound("replay", id)
    return _stored(row)


def _stored(row: Any) -> Replay:
    return {
        **_view(Order.model_validate_json(row.request), Progress.model_validate_json(row.progress)),
        "id": row.id,
        "status": row.status,
        "dry_run": False,
        "error": row.error,
        "ended_at": time_of(row.ended_at),
    }


def _view(order: Order, progress: Progress) -> Replay:
    return {
        "id": None,
        "mode": order.mode,
        "status": "dry_run",
        "dry_run": True,
        "automation": order.automation,
        "statuses": order.status,
        "topic": order.topic,
        "since": time_of(order.since),
        "until": rfc3339(order.until),
        "rate": order.rate,
        "count": progress.count,
        "without_run": progress.without_run if order.mode == "redeliver" else None,
        "passed_over": [
            {"reason": reason, "detail": _DETAILS.get(reason, reason), "count": count}
            for reason, count in sorted(progress.passed_over.items())
        ],
        "error": None,
        "started_by": order.by,
        "started_at": rfc3339(order.at),
        "ended_at": None,
    }
