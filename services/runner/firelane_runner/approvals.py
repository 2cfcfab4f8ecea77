"""Putting an approval to its approvers, and reading what came of it."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select, update

from firelane_contracts import ids, topics
from firelane_contracts.alerts import quoted
from firelane_contracts.events import Told
from firelane_contracts.moments import rfc3339
from firelane_platform.database.bulk import inserts
from firelane_runner.run import Run
from firelane_store import approvers, outbox
from firelane_store.schema.approvals import approvals, asked
from firelane_store.sequence import next_seq

_IN_TITLE = 80
_ADD = inserts(approvals)
_ADDRESS = inserts(asked)


class Question(NamedTuple):
    run: Run
    step: str
    step_id: str | None
    message: str
    approvers: list[str]
    asked_at: float
    expires_at: float


def ask(question: Question, connection: Connection) -> None:
    """In the transaction that parks the run, so that it is asked once and only while the run can hear."""
    seq, addresses = next_seq(), question.approvers
    row = {"seq": seq, "run_seq": question.run.seq, "status": "pending"}
    _ADD(connection, [{**question._asdict(), **row, "approvers": approvers.joined(addresses)}])
    _ADDRESS(connection, [{"address": address, "approval_seq": seq} for address in addresses])
    accounts = approvers.accounts(connection, addresses)
    outbox.send(connection, topics.RUNS, _request(question, accounts))
    if not accounts.able:
        approvers.report_unanswerable(connection, addresses[0], question.asked_at, seq)


def answer(connection: Connection, run_seq: int, step: str) -> Row[*tuple[Any, ...]]:
    """The approval, timed out first if it is due. A decision changes the same row, so only one can win."""
    this = approvals.c.run_seq == run_seq, approvals.c.step == step
    due = approvals.c.status == "pending", approvals.c.expires_at <= time.time()
    timing_out = update(approvals).where(*this, *due).values(status="timed_out")
    if seq := connection.scalar(timing_out.returning(approvals.c.seq)):
        approvers.dismiss(connection, seq)
    return connection.execute(select(approvals).where(*this)).one()


def _request(question: Question, accounts: approvers.Accounts) -> Told:
    run, opening = question.run.fire.id, question.message.partition("\n")[0]
    return Told(
        id=ids.derived(run, "approval", question.step),
        kind="approval_requested",
        title=f"Approval needed: {opening[:_IN_TITLE]}{'…' * (len(opening) > _IN_TITLE)}",
        detail=(
            f"A run waits for your decision until {rfc3339(question.expires_at)}.\n\n"
            f"{quoted(question.message)}\n\n"
            "Opening the link decides nothing: approve or reject on the page."
        ),
        people=list(accounts.able.values()),
        addresses=accounts.unknown,
        at=question.asked_at,
        path=f"/runs/{run}",
        definition=question.run.plan.id,
        run=run,
    )
