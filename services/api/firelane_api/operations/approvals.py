"""What approval steps ask, and deciding on it. Being named is what lets a person decide, not their role."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, false, null, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, Forbidden, NotFound
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_contracts import jsontext
from firelane_contracts.model import Model, Text
from firelane_contracts.moments import rfc3339
from firelane_store import approvers, audit, outbox, queues
from firelane_store.schema.approvals import approvals, asked
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import runs

Status = Literal["pending", "approved", "rejected", "timed_out", "withdrawn"]
_Found = Row[*tuple[Any, ...]]

_SHOWN_OF_A_RUN = 100
_APPROVALS = (
    select(
        approvals,
        runs.c.id.label("run_id"),
        *runs.c["definition_id", "ended_at", "stopping"],
        *definitions.c["kind", "name", "project"],
    )
    .join_from(approvals, runs)
    .join(definitions, definitions.c.id == runs.c.definition_id)
)


class Decision(Model):
    step: Text = Field(pattern=r"^[0-9.]{1,100}$")
    """The `step` of the approval that was read, so that the decision cannot land on a later one."""
    decision: Literal["approve", "reject"]
    comment: str | None = Field(None, max_length=2000)


class Approval(TypedDict):
    run_id: str
    step: str
    step_id: str | None
    automation: str | None
    workflow: str | None
    message: str
    approvers: list[str]
    without_account: list[str]
    status: Status
    can_decide: bool
    asked_at: Time
    expires_at: Time
    decided_by: str | None
    decided_at: Time | None
    comment: str | None
    url: str


async def waiting(context: Context, caller: Caller, window: Window) -> Page[Approval]:
    """What the caller can decide now, newest first."""
    query = (
        _APPROVALS.add_columns(asked.c.approval_seq)
        .join(asked, asked.c.approval_seq == approvals.c.seq)
        .where(asked.c.address == _address(caller), approvals.c.expires_at > time.time())
        .where(runs.c.ended_at.is_(None), ~runs.c.stopping)
    )

    def page(connection: Connection) -> Page[Approval]:
        rows, cursor = window.newest_first(connection, query, asked.c.approval_seq)
        return {"items": _views(connection, context, caller, rows), "next_cursor": cursor}

    return await context.store.read(page)


async def of_run(context: Context, caller: Caller, run_id: str) -> list[Approval]:
    """The latest that the caller may see, oldest first. None for a run that is unknown or not theirs."""
    query = _APPROVALS.where(runs.c.id == run_id, _seen_by(caller))
    latest = query.order_by(approvals.c.seq.desc()).limit(_SHOWN_OF_A_RUN)
    return await context.store.read(
        lambda connection: _views(connection, context, caller, connection.execute(latest).all()[::-1])
    )


async def decide(context: Context, caller: Caller, run_id: str, decision: Decision) -> Approval:
    """Repeating one's own decision changes nothing and is no error."""
    return await context.store.write(_decide, context, caller, run_id, decision)


def _decide(
    connection: Connection, context: Context, caller: Caller, run_id: str, decision: Decision
) -> Approval:
    # A cancel takes the run's row and a timeout the approval's, so with both held nothing else can win.
    connection.execute(select(runs.c.seq).where(runs.c.id == run_id).with_for_update())
    this = _APPROVALS.where(runs.c.id == run_id, approvals.c.step == decision.step, _seen_by(caller))
    row = connection.execute(this.with_for_update(of=approvals)).first()
    if row is None:
        raise NotFound(f"approval at step {decision.step} of the run", run_id)
    if not _is_named(caller, row):
        raise Forbidden(f"Only its approvers may decide this: {', '.join(row.approvers.split())}.")
    status, now = "approved" if decision.decision == "approve" else "rejected", time.time()
    if (row.status, row.decider_id) != (status, caller.id):
        if _status(row, now) != "pending":
            raise Conflict(_too_late(row, now))
        comment = jsontext.printable((decision.comment or "").strip())
        _record(connection, row, caller, now, status=status, comment=comment)
        change = audit.Change(decision.decision, "run", run_id, {"step": row.step})
        audit.record(connection, caller.name, now, [change])
        _wake(connection, row, now)
    return _views(connection, context, caller, [connection.execute(this).one()])[0]


def _record(connection: Connection, row: _Found, caller: Caller, now: float, **decided: str) -> None:
    who = {"decider_id": caller.id, "decider_name": caller.name, "decider_email": _address(caller)}
    this = approvals.c.seq == row.seq
    connection.execute(update(approvals).where(this).values(**decided, **who, decided_at=now))
    approvers.dismiss(connection, row.seq)


def _wake(connection: Connection, row: _Found, now: float) -> None:
    """A runner that holds it can only be about to park it again, unaware, so it loses the run."""
    queue = queues.under_way(row.definition_id)
    woken = {"status": "queued", "queue": queue, "wake_at": now, "owner": null(), "epoch": runs.c.epoch + 1}
    connection.execute(update(runs).where(runs.c.seq == row.run_seq).values(woken))
    outbox.due(connection, queue, now)


def _address(caller: Caller) -> str:
    return caller.email or ""


def _is_named(caller: Caller, row: _Found) -> bool:
    return _address(caller) in row.approvers.split()


def _seen_by(caller: Caller) -> ColumnElement[bool]:
    named = approvals.c.approvers.contains(approvers.joined([_address(caller)]), autoescape=True)
    return caller.readable(definitions.c.project) | (named if caller.email else false())


def _status(row: _Found, now: float) -> Status:
    if row.status != "pending":
        decided: Status = row.status
        return decided
    if row.ended_at or row.stopping:
        return "withdrawn"
    return "pending" if now < row.expires_at else "timed_out"


def _too_late(row: _Found, now: float) -> str:
    match _status(row, now):
        case "withdrawn":
            return "The run was stopped, so there is nothing to decide."
        case "timed_out":
            return f"The time to decide ran out at {rfc3339(row.expires_at)}."
    return f"{row.decider_name} has already {row.status} it, at {rfc3339(row.decided_at)}."


def _views(
    connection: Connection, context: Context, caller: Caller, rows: Sequence[_Found]
) -> list[Approval]:
    open_to = {address for row in rows if row.status == "pending" for address in row.approvers.split()}
    absent = open_to - approvers.accounts(connection, open_to).able.keys() if open_to else set()
    base, now = context.parts.settings.public_url, time.time()
    return [_view(row, caller, absent, base, now) for row in rows]


def _view(row: _Found, caller: Caller, absent: set[str], base: str, now: float) -> Approval:
    status, reads = _status(row, now), caller.may_read(row.project)
    # Who else is asked, and what anything is called, belong to the project.
    named = row.approvers.split() if reads else [_address(caller)]
    return {
        "run_id": row.run_id,
        "step": row.step,
        "step_id": row.step_id if reads else None,
        "automation": row.name if reads and row.kind == "automation" else None,
        "workflow": row.name if reads and row.kind == "workflow" else None,
        "message": row.message,
        "approvers": named,
        "without_account": [one for one in named if one in absent and status == "pending"],
        "status": status,
        "can_decide": status == "pending" and _is_named(caller, row),
        "asked_at": rfc3339(row.asked_at),
        "expires_at": rfc3339(row.expires_at),
        "decided_by": row.decider_name,
        "decided_at": time_of(row.decided_at),
        "comment": row.comment,
        "url": f"{base}/runs/{row.run_id}",
    }
