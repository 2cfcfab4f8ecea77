"""Taking runs whose time has come out of the database."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Text, bindparam, func, literal_column, null, select, update

from firelane_platform.database.bulk import update_by
from firelane_platform.database.sql import among
from firelane_runner.capacity import Capacity
from firelane_store import endings, gates, lanes, outbox, queues, step_records
from firelane_store.endings import Ending
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import fires, runs

_PARKED = runs.c.wake_at.is_not(None)


def _first(column: Any, *where: Any) -> Any:
    return (
        select(column)
        .where(_PARKED, *where)
        .order_by(runs.c.queue, runs.c.wake_at)
        .limit(1)
        .scalar_subquery()
    )


# Hops from queue to queue in the index, so that it costs the same with ten waiting runs or a million.
_hop = select(_first(runs.c.queue).label("queue")).cte("hop", recursive=True)
_hop = _hop.union_all(
    select(_first(runs.c.queue, runs.c.queue > _hop.c.queue)).where(_hop.c.queue.is_not(None))
)
_ALL_TIMES = select(_hop.c.queue, _first(runs.c.wake_at, runs.c.queue == _hop.c.queue)).where(
    _hop.c.queue.is_not(None)
)
_TIMES = select(
    definitions.c.id,
    _first(runs.c.wake_at, runs.c.queue == definitions.c.id),
    _first(
        runs.c.wake_at, runs.c.queue == definitions.c.id + literal_column(f"'{queues.under_way('')}'", Text)
    ),
).where(among(definitions.c.id, "ids"))

_DUE = (
    select(runs.c.seq, runs.c.definition_id, runs.c.queue, runs.c.size, runs.c.gate)
    .where(among(runs.c.queue, "queues"), _PARKED, runs.c.wake_at <= bindparam("now"))
    .order_by(runs.c.queue, runs.c.wake_at, runs.c.seq)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
)
_TAKE = (
    update(runs)
    .where(among(runs.c.seq, "seqs"))
    .values(
        status="running",
        owner=bindparam("runner"),
        epoch=runs.c.epoch + 1,
        started_at=func.coalesce(runs.c.started_at, bindparam("now")),
        wake_at=null(),
        wait_key=null(),
    )
    .returning(
        *runs.c["seq", "epoch", "recoveries", "spent", "started_at", "target_id"],
        *runs.c["stopping", "reason", "detail", "blocked_by"],
    )
)
_RECORDS = select(fires).where(among(fires.c.seq, "seqs"))
_AT_GATES = (
    select(runs)
    .where(among(runs.c.seq, "seqs"), runs.c.gate.is_not(None), runs.c.wake_at <= bindparam("now"))
    .order_by(runs.c.wake_at, runs.c.seq)
)
_MOVE_ON = update_by(runs.c.seq, "gate", "wake_at", "blocked_by")


class Taken(NamedTuple):
    row: Any
    fire: bytes
    steps: dict[str, bytes]


class Claim(NamedTuple):
    taken: list[Taken]
    at_gates: list[int]
    """Due, but with a gate still to pass: see `pass_gates`."""
    deep: set[str]
    """Queues that had more due than there was room for."""
    times: dict[str, float | None]
    """When each queue that was looked at is next due."""


def due_times(connection: Connection) -> dict[str, float]:
    return {queue: at for queue, at in connection.execute(_ALL_TIMES)}


def claim(connection: Connection, owner: str, groups: Sequence[list[str]], capacity: Capacity) -> Claim:
    """Take what fits from each group of queues, with one query for a group."""
    now, room = time.time(), capacity.trial()
    seqs, at_gates = [], []
    deep: set[str] = set()
    for group in groups:
        most = room.room(queues.definition_of(group[0])) if len(group) == 1 else room.free
        if most <= 0:
            deep.update(group[:1] if len(group) == 1 else ())
            continue
        due = connection.execute(_DUE, {"queues": group, "now": now, "most": most}).all()
        if len(due) == most:
            deep.add(due[-1].queue)
        for seq, definition, queue, size, gate in due:
            if gate:
                at_gates.append(seq)
            elif room.room(definition):
                room.take(definition, size)
                seqs.append(seq)
            else:
                deep.add(queue)
    taken = _take(connection, owner, seqs, now) if seqs else []
    return Claim(taken, at_gates, deep, _times(connection, {queue for group in groups for queue in group}))


def _take(connection: Connection, owner: str, seqs: list[int], now: float) -> list[Taken]:
    rows = {row.seq: row for row in connection.execute(_TAKE, {"seqs": seqs, "runner": owner, "now": now})}
    records = {seq: record for seq, record in connection.execute(_RECORDS, {"seqs": seqs})}
    steps = step_records.top_level(connection, [seq for seq in seqs if rows[seq].started_at != now])
    return [Taken(rows[seq], records[seq], steps.get(seq, {})) for seq in seqs]


def _times(connection: Connection, wanted: set[str]) -> dict[str, float | None]:
    times: dict[str, float | None] = dict.fromkeys(wanted)
    for id, new, under_way in connection.execute(_TIMES, {"ids": set(map(queues.definition_of, wanted))}):
        times |= {queues.new_runs(id): new, queues.under_way(id): under_way}
    return times


def pass_gates(connection: Connection, seqs: list[int]) -> None:
    """Move on the runs whose time at a gate is up. Apart from `claim`, since gates are locked before rows."""
    now = time.time()
    which = {"seqs": seqs, "now": now}
    lanes.lock(
        connection, [(row.definition_id, row.target_id) for row in connection.execute(_AT_GATES, which)]
    )
    rows = connection.execute(_AT_GATES.with_for_update(), which).all()
    entrants = [
        gates.Entrant(
            row.seq, row.id, row.accepted_at, gates.decode(row.gates), row.gate, row.wake_at, row.blocked_by
        )
        for row in rows
    ]
    passage = gates.Passage(connection, entrants, now)
    moved, ended = [], []
    for row, entrant in zip(rows, entrants, strict=True):
        if entrant.verdict:
            ended.append(Ending(row.seq, row.id, row.definition_id, True, entrant.verdict))
            continue
        wake_at = entrant.wake_at if entrant.gate else now
        moved.append(
            {"key": row.seq, "gate": entrant.gate, "wake_at": wake_at, "blocked_by": entrant.blocked_by}
        )
        if wake_at is not None:
            outbox.due(connection, row.queue, wake_at)
    _MOVE_ON(connection, moved)
    passage.finish()
    endings.end(connection, ended, now)
