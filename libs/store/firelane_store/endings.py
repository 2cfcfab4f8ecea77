"""Ending runs. The status, the freed slots, the streak and the outcome event commit together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, null, select, true

from firelane_contracts import jsontext, topics
from firelane_contracts.admission import Verdict
from firelane_contracts.events import Outcome, RunsEnded
from firelane_platform.database.bulk import update_by
from firelane_platform.database.sql import among
from firelane_store import handovers, health, lanes, metrics, outbox
from firelane_store.schema.runs import runs

# With errors of at most 2,000 characters, this keeps an event well under the bus's limit.
_OUTCOMES_PER_EVENT = 100

_ORPHANED = Verdict("cancelled", "caller_ended", "The run that handed it the work has ended.")

_WHY = ("reason", "detail", "blocked_by")
_CLEARED = dict.fromkeys(("queue", "wake_at", "gate", "gates", "wait_key", "owner"), null())
_END = update_by(runs.c.seq, "status", *_WHY, "error", "count", "ended_at", **_CLEARED)
_END_PLAINLY = update_by(runs.c.seq, "status", "ended_at", **dict.fromkeys(_WHY, null()), **_CLEARED)
_ASK_TO_STOP = update_by(runs.c.seq, *_WHY, stopping=true())
_LIVE = (
    select(runs.c.seq, runs.c.id, runs.c.definition_id, runs.c.target_id, runs.c.owner, runs.c.gate)
    .where(among(runs.c.seq, "seqs"), runs.c.ended_at.is_(None), ~runs.c.stopping)
    .order_by(runs.c.seq)
)


@dataclass(slots=True)
class Ending:
    seq: int
    id: str
    definition: str
    gated: bool
    verdict: Verdict
    error: str | None = None
    ours: bool = False
    """The fault lay with Firelane."""
    items: int | None = None
    pause_after: int = 0
    tied: bool = False
    """It may be waiting for another run, or another for it."""


def end(connection: Connection, ended: Sequence[Ending], now: float) -> None:
    """End live runs whose gates and rows the caller has locked."""
    if not ended:
        return
    plain, rows, outcomes = [], [], []
    for run in ended:
        status, reason, detail, blocked_by = run.verdict
        outcome = Outcome(run=run.id, definition=run.definition, status=status, at=now)
        row = {"key": run.seq, "status": status, "ended_at": now}
        outcomes.append(outcome)
        if not (reason or detail or run.error) and run.items is None:
            plain.append(row)
            continue
        outcome.reason, outcome.ours = reason, run.ours or None
        outcome.error = run.error and jsontext.printable(run.error)
        why = {"reason": reason, "detail": detail and jsontext.printable(detail), "blocked_by": blocked_by}
        rows.append({**row, **why, "error": outcome.error, "count": run.items})
    _END_PLAINLY(connection, plain)
    _END(connection, rows)
    lanes.leave(connection, [run.seq for run in ended if run.gated], now)
    health.count(connection, outcomes, {run.definition: run.pause_after for run in ended}, now)
    announce(connection, outcomes)
    if tied := [run.seq for run in ended if run.tied]:
        stop(connection, dict.fromkeys(handovers.untie(connection, tied, now), _ORPHANED), now)


def announce(connection: Connection, outcomes: list[Outcome]) -> None:
    outbox.afterwards(connection, partial(metrics.count, outcomes))
    for start in range(0, len(outcomes), _OUTCOMES_PER_EVENT):
        outbox.send(
            connection, topics.RUNS, RunsEnded(outcomes=outcomes[start : start + _OUTCOMES_PER_EVENT])
        )


def stop(
    connection: Connection, verdicts: Mapping[int, Verdict], now: float, only_at_gate: str | None = None
) -> None:
    """End these runs, by `seq`, if they are live. One that is in a step ends when that step has finished."""
    if not verdicts:
        return
    seqs = {"seqs": list(verdicts)}
    lanes.lock(connection, [(run.definition_id, run.target_id) for run in connection.execute(_LIVE, seqs)])
    live = [
        run for run in connection.execute(_LIVE.with_for_update(), seqs) if only_at_gate in (None, run.gate)
    ]
    _ASK_TO_STOP(connection, [{"key": run.seq, **verdicts[run.seq]._asdict()} for run in live if run.owner])
    idle = [run for run in live if not run.owner]
    end(
        connection,
        [Ending(r.seq, r.id, r.definition_id, bool(r.target_id), verdicts[r.seq], tied=True) for r in idle],
        now,
    )
