"""The Kafka trigger: each record of a team's own topic fires its automation once."""

import asyncio
import json
import time
from functools import partial

from sqlalchemy import Connection, select

from firelane_contracts import bodies, ids, jsontext, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.credentials import is_credential
from firelane_contracts.entries import AutomationEntry
from firelane_contracts.statuses import LISTENING
from firelane_platform import tracing
from firelane_platform.bus import Message, Record, Rejected
from firelane_platform.database.sql import upsert
from firelane_platform.outage import persist
from firelane_platform.service import Parts
from firelane_store.outbox import Store
from firelane_store.schema.definitions import topic_starts

# The automation's id, its topic, and when it began to listen to that.
Subscription = tuple[str, str, float]
Offsets = dict[int, int]

_HEADER_CHARACTERS = 8192
_MOST_HEADERS = 100


class TopicTriggers:
    def __init__(self, parts: Parts, catalog: Catalog, store: Store) -> None:
        self._parts = parts
        self._catalog = catalog
        self._store = store
        self._changed = asyncio.Event()
        catalog.watch(lambda _: self._changed.set())

    async def run(self) -> None:
        await self._parts.definitions.caught_up.wait()
        tasks: dict[Subscription, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                wanted = set(filter(None, map(_subscription, self._catalog.with_trigger("kafka"))))
                for gone in tasks.keys() - wanted:
                    tasks.pop(gone).cancel()
                tasks |= {new: group.create_task(self._follow(new)) for new in wanted - tasks.keys()}
                await self._changed.wait()

    async def _follow(self, subscription: Subscription) -> None:
        id, topic, since = subscription
        name = ids.derived(*subscription)
        found = await persist(lambda: self._parts.bus.foreign_offsets(topic, since))
        start = await persist(lambda: self._store.write(_agree_on_start, name, found))
        handle = partial(self._handle, subscription, start)
        await self._parts.bus.consume(topic, f"trigger.{id}.{name[:8]}", handle, foreign=True, start=start)

    async def _handle(
        self, subscription: Subscription, start: Offsets, records: list[Record]
    ) -> list[Rejected]:
        entry = self._catalog.automations.get(subscription[0])
        if entry is None or _subscription(entry) != subscription:
            return []
        # Either sign alone can mislead: producers set the time, and a topic made anew reuses offsets.
        new = [
            one for one in records if one.offset >= start.get(one.partition, 0) or one.at >= subscription[2]
        ]
        await self._parts.bus.publish([await self._message(entry, record) for record in new])
        return []

    async def _message(self, entry: AutomationEntry, record: Record) -> Message:
        try:
            payload, format = jsontext.loads(record.value), "json"
        except jsontext.BadJson:
            payload, format = record.value.decode(errors="replace"), "text"
        headers = {
            name.lower(): value.decode(errors="replace") for name, value in record.headers[:_MOST_HEADERS]
        }
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        fire = entry.fire(
            ids.derived(entry.id, "kafka", *_identity(record, headers, payload)),
            time.time(),
            body=await bodies.pack(record.value, self._parts.blobs, format=format),
            headers={
                name: value[:_HEADER_CHARACTERS]
                for name, value in headers.items()
                if not is_credential(name[:100])
            },
            origin={**place, "key": record.key},
        )
        fire.traceparent = tracing.origin("kafka", fire.id, fire.at, headers.get("traceparent"), entry.name)
        return Message(topics.FIRES, fire.encode(), entry.order_key(fire, record.value, payload))


def _subscription(entry: AutomationEntry) -> Subscription | None:
    if entry.trigger.kafka and entry.status in LISTENING:
        return entry.id, entry.trigger.kafka.topic, entry.listening_since or 0
    return None


def _identity(record: Record, headers: dict[str, str], payload: object) -> tuple[object, ...]:
    """A CloudEvent is the same one wherever it is produced again. Any other record is its place."""
    if headers.get("ce_id") and headers.get("ce_source"):
        return headers["ce_source"], headers["ce_id"]
    structured = headers.get("content-type", "").startswith("application/cloudevents+json")
    if structured and isinstance(payload, dict) and payload.get("id") and payload.get("source"):
        return payload["source"], payload["id"]
    return record.topic, record.partition, record.offset, record.at


def _agree_on_start(connection: Connection, name: str, found: Offsets) -> Offsets:
    """The first answer stands, so that no restart or offset reset moves it."""
    row = {"subscription": name, "offsets": json.dumps(found)}
    connection.execute(upsert(connection, topic_starts).values(row).on_conflict_do_nothing())
    stored = select(topic_starts.c.offsets).where(topic_starts.c.subscription == name)
    return {int(part): offset for part, offset in json.loads(connection.execute(stored).scalar_one()).items()}
