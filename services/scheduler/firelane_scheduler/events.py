"""Turning each event into a fire for each automation that was listening when it was accepted."""

from firelane_contracts import bodies, ids, topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.events import Fire, Listener, Raised, read_events
from firelane_platform.bus import Message, Record, Rejected
from firelane_platform.bus.decoding import decoded
from firelane_platform.service import Parts

_MOST_BYTES = 8 * 2**20


class EventFires:
    def __init__(self, parts: Parts, catalog: Catalog) -> None:
        self._parts = parts
        self._catalog = catalog

    async def handle(self, records: list[Record]) -> list[Rejected]:
        events, rejected = decoded(records, read_events)
        messages, size = [], 0
        for _, event in events:
            for listener in event.listeners:
                messages.append(await self._message(event, listener))
                size += len(messages[-1].value)
                if size > _MOST_BYTES:
                    await self._parts.bus.publish(messages)
                    messages, size = [], 0
        if messages:
            await self._parts.bus.publish(messages)
        return rejected

    async def _message(self, event: Raised, listener: Listener) -> Message:
        fire = Fire(
            id=ids.derived(listener.id, "event", event.id),
            definition=listener.id,
            definition_version=listener.version,
            name=listener.name,
            status=listener.status,
            trigger="event",
            at=event.at,
            body=event.body,
            depth=event.depth,
            traceparent=event.traceparent,
        )
        entry, key = self._catalog.automations.get(listener.id), None
        if entry and entry.order:
            key = entry.order_key(fire, await bodies.unpack(event.body, self._parts.blobs))
        return Message(topics.FIRES, fire.encode(), key)
