"""Carrying over what the topics hold that is still wanted. Offsets are not kept, and nothing needs them.

Whatever would set a service to work goes through the outbox, and so arrives with the rows or not at all.
The rest is published beforehand, and does no harm if that happens twice.
"""

import asyncio
from collections.abc import Callable, Iterator

from sqlalchemy import Connection, func, select

from firelane_cli.upkeep.moving import rows
from firelane_contracts.topics import COMPACTED_BY_NAME, DEFINITIONS
from firelane_platform.bus import DEAD_LETTERS, Bus, Message, sqlite_tables
from firelane_platform.database import Database
from firelane_store.outbox import Store
from firelane_store.schema.messages import outbox

_CONSUMED = [topic for topic, compacted in COMPACTED_BY_NAME.items() if not compacted]
_WORK = [DEFINITIONS, *_CONSUMED]
_STATE = [*(topic for topic in COMPACTED_BY_NAME if topic not in _WORK), DEAD_LETTERS]


async def occupied(bus: Bus) -> list[str]:
    """Of the topics that an interrupted move leaves empty, those that have records."""
    # A group that does not exist has read nothing.
    return [topic for topic in _WORK if any((await bus.unread(topic, "move")).values())]


async def publish_state(source: Connection, bus: Bus) -> None:
    for topic in _STATE:
        for records in sqlite_tables.batches(source, topic, 0):
            await bus.publish([Message(topic, one.value, one.key, one.headers) for one in records])


def owe_work(source: Connection, target: Connection) -> int:
    """Under keys below any that `next_seq` makes, so ahead of what the outbox held. Returns how many."""
    numbered = ({"seq": seq, **message._asdict()} for seq, message in enumerate(_work(source)))
    return sum(rows.add(target, outbox, numbered))


async def deliver(database: Database, bus: Bus, show: Callable[[str], None]) -> None:
    """Publish the outbox as it stands, so that ingest can start before any other service."""
    last = await database.read(lambda target: target.scalar(select(func.max(outbox.c.seq))))
    left = select(func.count()).where(outbox.c.seq <= (last or 0))
    async with asyncio.TaskGroup() as group:
        relay = group.create_task(Store(database, bus).relay())
        while count := await database.read(lambda target: target.scalar(left)):
            show(f"Publishing: {count:,} records to go")
            await asyncio.sleep(0.25)
        relay.cancel()


def _work(source: Connection) -> Iterator[Message]:
    """From where the slowest group stands. A faster one drops what it has seen, as after any crash."""
    for topic in _WORK:
        for records in sqlite_tables.batches(source, topic, sqlite_tables.slowest(source, topic) or 0):
            yield from (Message(topic, one.value, one.key) for one in records)
