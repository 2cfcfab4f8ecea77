"""The order in which several processes publish what they commit."""

import asyncio

from firelane_contracts import ids, topics
from firelane_contracts.events import RunsDue
from firelane_platform.database.sqlite import SqliteDatabase
from firelane_store import outbox
from firelane_store.outbox import Store
from firelane_store.schema import metadata


class Link:
    """One process's way to a topic."""

    def __init__(self, topic):
        self.topic, self.open = topic, asyncio.Event()
        self.open.set()

    async def publish(self, messages):
        await self.open.wait()
        self.topic += [RunsDue.model_validate_json(message.value).definition for message in messages]


async def test_a_slow_process_is_not_overtaken_on_a_key_and_nobody_repeats_itself(tmp_path):
    database, topic = SqliteDatabase(tmp_path / "db"), []
    await database.write(metadata.create_all)
    link = Link(topic)
    slow, quick = Store(database, link), Store(database, Link(topic))
    for store in (slow, quick):
        await store._sweep()
    first, other, second, third = (ids.fresh() for _ in range(4))

    async def send(store, id, key):
        await store.write(outbox.send_in_order, topics.FIRES, RunsDue(definition=id), key)

    link.open.clear()
    await send(slow, first, "record")
    await send(slow, other, "another")
    for id in (second, third):
        await send(quick, id, "record")
        await quick.flush()
    assert topic == [first, second, third]
    link.open.set()
    await slow.close()
    assert other in topic
    await database.close()
