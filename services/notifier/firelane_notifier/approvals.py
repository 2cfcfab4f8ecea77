"""Approvals that were given for a run which then did not finish."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from firelane_contracts import ids, progress
from firelane_contracts.alerts import quoted
from firelane_contracts.events import Outcome, Told
from firelane_contracts.moments import rfc3339
from firelane_contracts.statuses import FAILED
from firelane_platform.database.sql import among
from firelane_store.schema.approvals import approvals
from firelane_store.schema.runs import runs, steps

_ENDINGS = {
    "failed": "failed",
    "partly_failed": "failed with part of its work done",
    "timed_out": "timed out",
    "cancelled": "was cancelled",
}
_OF_RUNS = (
    select(approvals, runs.c.id.label("run"))
    .join(runs)
    .where(among(runs.c.id, "ids"), approvals.c.status == "approved")
    .order_by(approvals.c.seq)
)
_STEPS = select(steps).where(among(steps.c.run_seq, "seqs"), among(steps.c.path, "paths"))


def concerns(outcome: Outcome) -> bool:
    return outcome.status in FAILED or outcome.status == "cancelled"


def not_carried_out(connection: Connection, outcomes: list[Outcome]) -> list[Told]:
    """One message for each person and run, about the last thing that they approved in it."""
    ended = {outcome.run: outcome for outcome in outcomes}
    given = connection.execute(_OF_RUNS, {"ids": list(ended)}).all()
    done = _items_done(connection, given)
    latest = {(row.run, row.decider_id): row for row in given if not _carried_out(row, done)}
    return [_message(row, ended[row.run]) for row in latest.values()]


def _items_done(connection: Connection, given: Sequence[Row[*tuple[Any, ...]]]) -> dict[tuple[int, str], int]:
    """By run and path, for each loop that has one of these approvals directly in it."""
    loops = {(row.run_seq, row.step.rsplit(".", 2)[0]) for row in given if "." in row.step}
    if not loops:
        return {}
    rows = connection.execute(_STEPS, {"seqs": {seq for seq, _ in loops}, "paths": {at for _, at in loops}})
    return {
        (row.run_seq, row.path): progress.read(row.record)["output"]["count"]
        for row in rows
        if (row.run_seq, row.path) in loops
    }


def _carried_out(row: Row[*tuple[Any, ...]], done: dict[tuple[int, str], int]) -> bool:
    """An approval in a loop is for its item, whatever becomes of the later ones."""
    if "." not in row.step:
        return False
    loop, item, _ = row.step.rsplit(".", 2)
    return int(item) < done.get((row.run_seq, loop), 0)


def _message(row: Row[*tuple[Any, ...]], outcome: Outcome) -> Told:
    # The error stays out: the approver need not be able to read the project.
    return Told(
        id=ids.derived(outcome.run, "not carried out", row.decider_id),
        kind="approval_not_carried_out",
        at=outcome.at,
        title="What you approved could not be carried out",
        detail=(
            f"You approved this at {rfc3339(row.decided_at)}:\n\n{quoted(row.message)}\n\n"
            f"The run then {_ENDINGS[outcome.status]}, at {rfc3339(outcome.at)}. Some of what you approved"
            " may have been done. If the run is resumed from where it stopped, your approval stands."
        ),
        path=f"/runs/{outcome.run}",
        people=[row.decider_id],
        definition=outcome.definition,
        run=outcome.run,
    )
