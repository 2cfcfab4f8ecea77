"""Concurrency limits. The database knows who holds each slot, so no lost lock can strand or double one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    case,
    delete,
    exists,
    func,
    literal_column,
    null,
    select,
    update,
)

from firelane_contracts.admission import Lane, Verdict
from firelane_platform.database import sql
from firelane_platform.database.bulk import Bulk, inserts
from firelane_platform.database.sql import among
from firelane_store import outbox
from firelane_store.schema.runs import places, runs

# Written as a range: for IS NOT NULL, SQLite passes over the index of slots and reads the whole queue.
_FIRST_SLOT: ColumnElement[int] = literal_column("0")
_other = places.alias("other")
_same_lane = _other.c.lane == bindparam("of")

_LAST_TICKET = select(func.max(_other.c.ticket)).where(_other.c.lane == places.c.lane).scalar_subquery()
_HOLDERS = select(places, _LAST_TICKET.label("last")).where(
    among(places.c.lane, "lanes"), places.c.slot >= _FIRST_SLOT
)
_REPLACEABLE = (
    select(places.c.lane, places.c.run_seq)
    .where(among(places.c.lane, "lanes"), places.c.replaceable)
    .order_by(places.c.ticket)
)
_INSERT = inserts(places)
_LEAVE = delete(places).where(among(places.c.run_seq, "seqs")).returning(places.c.lane, places.c.slot)
_GRANT = Bulk(
    lambda _: (
        update(places)
        .where(
            places.c.lane == bindparam("of"),
            places.c.ticket
            == select(func.min(_other.c.ticket)).where(_same_lane, _other.c.slot.is_(None)).scalar_subquery(),
            places.c.capacity
            > select(func.count())
            .select_from(_other)
            .where(_same_lane, _other.c.slot >= _FIRST_SLOT)
            .scalar_subquery(),
        )
        .values(slot=bindparam("free"))
    )
)
_GRANTED = (
    select(runs.c.seq)
    .join(places, places.c.run_seq == runs.c.seq)
    .where(
        among(places.c.lane, "lanes"),
        places.c.slot >= _FIRST_SLOT,
        runs.c.gate.in_(("lanes", "lanes_then_throttle")),
    )
    .with_for_update(of=runs)
)
_READY = (
    update(runs)
    .where(
        among(runs.c.seq, "seqs"), ~exists().where(places.c.run_seq == runs.c.seq, places.c.slot.is_(None))
    )
    .values(
        gate=case((runs.c.gate == "lanes_then_throttle", "slotted"), else_=null()),
        blocked_by=null(),
        wake_at=bindparam("now"),
    )
    .returning(runs.c.queue)
)


def lock(connection: Connection, owners: Iterable[tuple[str, str | None]]) -> None:
    """Take turns at the gates of these (definition, target) pairs; a run without gates has no target.

    Call this before locking any run's row. A batch spans many keys, so a lock for each key would let no
    more batches through at once and cost more.
    """
    sql.lock(connection, "gates", {id for pair in set(owners) if pair[1] for id in pair if id})


@dataclass(slots=True)
class _Standing:
    holders: dict[int, str] = field(default_factory=dict)
    last_granted: int = 0
    last: int = 0
    seqs: list[int] = field(default_factory=list)
    """Those that came in under `replace`, oldest first. A backfill or a rerun is never replaced."""

    def has_room(self, lane: Lane) -> bool:
        return len(self.holders) < lane.limit and self.last == self.last_granted

    def free_slots(self) -> Iterable[int]:
        return (slot for slot in count() if slot not in self.holders)


class Lanes:
    """The lanes that one batch of runs wants, read once and written once."""

    def __init__(self, connection: Connection, wanted: Sequence[Lane]) -> None:
        self.replaced: dict[int, Verdict] = {}
        self._connection = connection
        self._lanes: defaultdict[str, _Standing] = defaultdict(_Standing)
        self._rows: list[dict[str, object]] = []
        self._widened: dict[str, int] = {}
        if wanted:
            self._read(wanted)

    def refusal(self, lanes: Sequence[Lane]) -> Verdict | None:
        for lane in lanes:
            standing = self._lanes[lane.name]
            if standing.has_room(lane):
                continue
            blocker = next(iter(standing.holders.values()))
            if lane.overlap == "skip":
                return Verdict("skipped", "overlap", f"Run {blocker} was still live.", blocker)
            if lane.overlap == "queue" and standing.last - standing.last_granted >= lane.max_queued:
                detail = f"{lane.max_queued} runs were already queued behind run {blocker}."
                return Verdict("skipped", "queue_full", detail, blocker)
        return None

    def join(self, seq: int, id: str, lanes: Sequence[Lane]) -> str | None:
        """Take a place in each lane. Returns a run that it must wait for, if any."""
        blocker = None
        for lane in lanes:
            standing, slot = self._lanes[lane.name], None
            if standing.has_room(lane):
                slot = next(iter(standing.free_slots()))
                standing.holders[slot] = id
                standing.last_granted = standing.last + 1
            else:
                blocker = next(iter(standing.holders.values()))
                if len(standing.holders) < lane.limit:
                    self._widened[lane.name] = lane.limit
            standing.last += 1
            if lane.overlap == "replace":
                self._replace(standing, seq, id, lane.limit)
            place = {"lane": lane.name, "ticket": standing.last, "slot": slot, "capacity": lane.limit}
            self._rows.append(
                {**place, "run_seq": seq, "run_id": id, "replaceable": lane.overlap == "replace"}
            )
        return blocker

    def save(self, now: float) -> None:
        """Call once the runs' own rows are written."""
        _INSERT(self._connection, self._rows)
        # A limit that was raised over a standing queue opens slots that no ending run would hand on.
        opened = [
            (name, slot)
            for name, limit in self._widened.items()
            for _, slot in zip(
                range(len(self._lanes[name].holders), limit), self._lanes[name].free_slots(), strict=False
            )
        ]
        _grant(self._connection, opened, now)

    def _replace(self, standing: _Standing, seq: int, id: str, limit: int) -> None:
        standing.seqs.append(seq)
        for old in standing.seqs[:-limit]:
            self.replaced[old] = Verdict("cancelled", "replaced", f"Run {id} replaced it.", id)
        del standing.seqs[:-limit]

    def _read(self, wanted: Sequence[Lane]) -> None:
        for row in self._connection.execute(_HOLDERS, {"lanes": {lane.name for lane in wanted}}):
            standing = self._lanes[row.lane]
            standing.holders[row.slot] = row.run_id
            standing.last, standing.last_granted = row.last, max(standing.last_granted, row.ticket)
        if replacing := {lane.name for lane in wanted if lane.overlap == "replace"}:
            for name, seq in self._connection.execute(_REPLACEABLE, {"lanes": replacing}):
                self._lanes[name].seqs.append(seq)


def leave(connection: Connection, seqs: Sequence[int], now: float) -> None:
    """Give up these runs' places, and hand each slot to the next in its lane."""
    if seqs:
        left = connection.execute(_LEAVE, {"seqs": seqs})
        _grant(connection, [(lane, slot) for lane, slot in left if slot is not None], now)


def _grant(connection: Connection, free: list[tuple[str, int]], now: float) -> None:
    if not free:
        return
    _GRANT(connection, [{"of": lane, "free": slot} for lane, slot in free])
    # Locked in a statement of its own, so that a run granted its two lanes by two transactions is seen ready.
    if seqs := connection.scalars(_GRANTED, {"lanes": {lane for lane, _ in free}}).all():
        for queue in set(connection.scalars(_READY, {"seqs": seqs, "now": now})):
            outbox.due(connection, queue, now)
