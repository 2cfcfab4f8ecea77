"""The database as services use it: what a transaction says on the bus commits with it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Concatenate

from sqlalchemy import ColumnElement, Connection, delete, func, select

from firelane_contracts import topics
from firelane_contracts.events import Event, RunsDue
from firelane_platform.batching import Batcher
from firelane_platform.bus import Bus, Message
from firelane_platform.database import Database, P, T
from firelane_platform.database.bulk import inserts
from firelane_platform.database.sql import among
from firelane_platform.outage import Unavailable
from firelane_platform.pacing import paced
from firelane_store import queues
from firelane_store.schema.messages import outbox
from firelane_store.sequence import next_seq, seq_at

log = logging.getLogger(__name__)

_SWEEP_SECONDS = paced(0.5)
_ORPHAN_SECONDS = 2.0
_CLOCK_SKEW_SECONDS = 3600
_SWEEP_ROWS = 1000
_SWEEP_BYTES = 8 * 2**20

_INSERT = inserts(outbox)
_DELETE = delete(outbox).where(among(outbox.c.seq, "seqs"))

Owed = dict[int, Message]


@dataclass(slots=True)
class _Said:
    messages: Owed = field(default_factory=dict)
    ordered: set[str] = field(default_factory=set)
    due: dict[str, float] = field(default_factory=dict)
    callbacks: list[Callable[[], None]] = field(default_factory=list)


@contextlib.contextmanager
def collecting(connection: Connection) -> Iterator[_Said]:
    """Gathers what `send` and `due` are told on this connection."""
    # Taken now: a connection that has dropped raises when it is asked for its info.
    info = connection.info
    said = info[_Said] = _Said()
    try:
        yield said
    finally:
        info.pop(_Said, None)


def send(connection: Connection, topic: str, event: Event, key: str | None = None) -> None:
    """Publish `event`, at least once, if this `Store.write` commits."""
    connection.info[_Said].messages[next_seq()] = Message(topic, event.encode(), key)


def send_in_order(connection: Connection, topic: str, event: Event, key: str) -> None:
    """As `send`, and behind whatever any process committed earlier with that key."""
    send(connection, topic, event, key)
    connection.info[_Said].ordered.add(key)


def due(connection: Connection, queue: str, at: float) -> None:
    """Tell a runner that `queue` has a run to take at `at`, sooner than it would notice."""
    known = connection.info[_Said].due
    known[queue] = min(at, known.get(queue, at))


def afterwards(connection: Connection, callback: Callable[[], None]) -> None:
    """Call `callback` if this `Store.write` is known to have committed."""
    connection.info[_Said].callbacks.append(callback)


class Store:
    def __init__(self, database: Database, bus: Bus) -> None:
        self.read = database.read
        self.on_due: Callable[[str, float], None] | None = None
        """Set by a runner in this process. Without one, the news goes over the bus."""
        self._database = database
        self._bus = bus
        self._publisher: Batcher[_Said, None] = Batcher(self._publish, most=16)
        self._published: list[int] = []
        # While the table holds older messages, newer ones go through it too, to keep their order.
        self._behind = True
        self._turn = asyncio.Lock()

    async def write(
        self, work: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `Database.write`, and `work` may call `send` and `due`."""

        def with_outbox(connection: Connection) -> tuple[T, _Said]:
            with collecting(connection) as said:
                result = work(connection, *args, **kwargs)
                if self.on_due is None:
                    for definition in set(map(queues.definition_of, said.due)):
                        send(connection, topics.FIRES, RunsDue(definition=definition))
            _INSERT(connection, [{"seq": seq, **message._asdict()} for seq, message in said.messages.items()])
            return result, said

        result, said = await self._database.write(with_outbox)
        if said.messages:
            self._publisher.submit(said)
        if self.on_due is not None:
            for queue, at in said.due.items():
                self.on_due(queue, at)
        for callback in said.callbacks:
            callback()
        return result

    async def flush(self) -> None:
        """Wait for the attempt to publish what has been written so far."""
        await self._publisher.submit(_Said())

    async def relay(self) -> None:
        """Until cancelled: clear what was published, and publish what an outage or a dead process left."""
        while True:
            try:
                if await self._sweep():
                    continue
            except Unavailable as outage:
                log.warning("The outbox waits: %s", outage)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def close(self) -> None:
        await self._publisher.drain()
        with contextlib.suppress(Unavailable):
            await self._clear()

    async def _publish(self, batch: list[_Said]) -> list[None]:
        async with self._turn:
            if not self._behind:
                with contextlib.suppress(Unavailable):
                    owed = {seq: message for said in batch for seq, message in said.messages.items()}
                    if keys := {key for said in batch for key in said.ordered}:
                        owed = await self._with_earlier(owed, keys)
                    await self._hand_over(owed)
        return [None] * len(batch)

    async def _with_earlier(self, owed: Owed, keys: set[str]) -> Owed:
        """Another process may be about to publish those too, and a repeat does no harm.

        Gives nothing if they cannot all be had at once, which leaves them to the relay.
        """
        others = among(outbox.c.key, keys), ~among(outbox.c.seq, [*self._published, *owed])
        with contextlib.suppress(Unavailable):
            earlier, complete = await self.read(_oldest, max(owed), *others)
            if complete:
                return dict(sorted((earlier | owed).items()))
        self._behind = True
        return {}

    async def _hand_over(self, owed: Owed) -> None:
        try:
            if owed:
                await self._bus.publish(list(owed.values()))
        except Unavailable:
            self._behind = True
            raise
        self._published += owed

    async def _clear(self) -> None:
        if seqs := self._published[:]:
            await self._database.write(lambda connection: connection.execute(_DELETE, {"seqs": seqs}).close())
            del self._published[: len(seqs)]

    async def _sweep(self) -> bool:
        """Returns whether there is more."""
        await self._clear()
        if not self._behind:
            orphans, complete = await self.read(_oldest, seq_at(time.time() - _ORPHAN_SECONDS))
            await self._hand_over(orphans)
            return not complete
        async with self._turn:
            owed, complete = await self.read(_oldest, seq_at(time.time() + _CLOCK_SKEW_SECONDS))
            await self._hand_over(owed)
            self._behind = not complete
        return not complete


def _oldest(connection: Connection, before: int, *only: ColumnElement[bool]) -> tuple[Owed, bool]:
    """The oldest messages, up to a bounded size, and whether they are all that there are."""
    sizes = select(outbox.c.seq, func.length(outbox.c.value)).where(outbox.c.seq < before, *only)
    found = connection.execute(sizes.order_by(outbox.c.seq).limit(_SWEEP_ROWS)).all()
    seqs, total = [], 0
    for seq, size in found:
        if total > _SWEEP_BYTES:
            break
        seqs.append(seq)
        total += size
    if not seqs:
        return {}, True
    rows = connection.execute(select(outbox).where(among(outbox.c.seq, seqs)).order_by(outbox.c.seq))
    owed = {row.seq: Message(row.topic, row.value, row.key) for row in rows}
    return owed, len(seqs) == len(found) < _SWEEP_ROWS
