"""What a deployment is busy with, and when it next has something to do, as its database and bus show it."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from firelane_contracts import topics
from firelane_notifier import incidents, silence
from firelane_platform.bus import Bus, sqlite_tables
from firelane_platform.database import Database
from firelane_store.schema.alerts import pending_alerts
from firelane_store.schema.definitions import automations
from firelane_store.schema.messages import outbox
from firelane_store.schema.runs import NOT_SUCCEEDED, runs
from firelane_store.schema.triggers import failing_tables, sweeps
from firelane_store.sequence import seq_at

_READERS = [
    (topics.FIRES, "runner"),
    (topics.EVENTS, "scheduler"),
    (topics.EVENTS, "waits"),
    (topics.RUNS, "notifier"),
]
# A slot that has been in `sweeps` for longer is waiting its turn behind a run.
_SWEEP_SECONDS = 1


def _least(column: Any, *where: Any) -> Any:
    return select(func.min(column)).where(*where).scalar_subquery()


_HELD = select(automations.c.id).where(automations.c.held)
_ALERTS = pending_alerts.c
_LIVE = select(runs.c.definition_id).where(NOT_SUCCEEDED, runs.c.ended_at.is_(None))
_DUE = {
    "a schedule's slot": _least(automations.c.due_at),
    "a run's turn": _least(runs.c.wake_at, runs.c.wake_at.is_not(None), runs.c.queue.not_in(_HELD)),
    "an alert that the daily cap held back": _least(_ALERTS.due_at, _ALERTS.held),
    "a notice of a failing table": _least(failing_tables.c.tell_at),
}
_UNDER_WAY = {
    "a step": _least(runs.c.seq, NOT_SUCCEEDED, runs.c.status == "running"),
    "a message to the bus": _least(outbox.c.seq),
    "an alert": _least(_ALERTS.seq, ~_ALERTS.held, _ALERTS.error.is_(None), _ALERTS.follows.is_(None)),
    "a search for a slot's records": _least(sweeps.c.seq, sweeps.c.definition_id.not_in(_LIVE)),
}


class Agenda(NamedTuple):
    busy_with: list[str]
    next_at: float


class Observer:
    """`bus` is None for the one that is in the database."""

    def __init__(self, database: Database, bus: Bus | None, clock: Callable[[], float]) -> None:
        self._database = database
        self._bus = bus
        self._clock = clock
        self._seen: list[range] | None = None

    async def look(self) -> Agenda:
        """Work passes between bus and database, so the bus must have stood still since the last look."""
        agenda = await self._database.read(_stored, self._clock)
        if not agenda.busy_with:
            before, self._seen = self._seen, await self._positions()
            if before is None or any(before) or _ends(before) != _ends(self._seen):
                agenda.busy_with.append("reading the bus")
        return agenda

    async def close(self) -> None:
        if self._bus:
            await self._bus.close()
        await self._database.close()

    async def _positions(self) -> list[range]:
        if self._bus is None:
            return await self._database.read(_unread)
        unread = await asyncio.gather(*(self._bus.unread(*reader) for reader in _READERS))
        return [offsets for partitions in unread for _, offsets in sorted(partitions.items())]


def _ends(positions: list[range]) -> list[int]:
    return [offsets.stop for offsets in positions]


def _unread(connection: Connection) -> list[range]:
    behind = {(lag.topic, lag.group): lag.behind for lag in sqlite_tables.lag(connection)}
    ends = {topic: sqlite_tables.end(connection, topic) or 0 for topic, _ in _READERS}
    return [
        range(ends[topic] - behind.get((topic, group), ends[topic]), ends[topic]) for topic, group in _READERS
    ]


def _stored(connection: Connection, clock: Callable[[], float]) -> Agenda:
    due = {"a look for silence": _next_silence(connection)}
    under_way = _UNDER_WAY | {
        "a new slot": _least(sweeps.c.seq, sweeps.c.seq > seq_at(clock() - _SWEEP_SECONDS))
    }
    # One statement, so that nothing moves from one place to another between two reads.
    row = connection.execute(select(*_DUE.values(), *under_way.values())).one()
    due |= zip(_DUE, row, strict=False)
    times, now = {what: at for what, at in due.items() if at is not None}, clock()
    busy_with = [what for what, found in zip(under_way, row[len(_DUE) :], strict=True) if found is not None]
    busy_with += [what for what, at in times.items() if at <= now]
    return Agenda(busy_with, min(times.values(), default=float("inf")))


def _next_silence(connection: Connection) -> float | None:
    ids = list(connection.scalars(select(automations.c.id)))
    silent = {one.definition_id: one.since for one in incidents.still_open(connection, "silence", ids)}
    times = []
    for pulse in silence.survey(connection, ids):
        since = silent.get(pulse.subject.id)
        if since is None and pulse.every:
            times.append(pulse.since + pulse.every.seconds)
        elif since is not None and pulse.since > since:
            times.append(pulse.since)
    return min(times, default=None)
