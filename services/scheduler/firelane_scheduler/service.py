"""The scheduler's parts, wired together."""

import asyncio
from collections.abc import Mapping

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_platform.service import Asgi, Parts, until
from firelane_scheduler import failing_tables
from firelane_scheduler.clock import Clock
from firelane_scheduler.events import EventFires
from firelane_scheduler.sweeps import Sweeps
from firelane_scheduler.topic_triggers import TopicTriggers
from firelane_store.outbox import Store

GROUP = "scheduler"


class Scheduler:
    routes: Mapping[str, Asgi] = {}

    def __init__(self, parts: Parts, catalog: Catalog, store: Store) -> None:
        self._parts = parts
        self._store = store
        self._sweeps = Sweeps(catalog, store)
        self._clock = Clock(catalog, store, self._sweeps.owed)
        self._events = EventFires(parts, catalog)
        self._topics = TopicTriggers(parts, catalog, store)

    async def check(self) -> None:
        """It needs nothing beyond what its process checks: the database, the bus and the definitions."""

    async def run(self, stopping: asyncio.Event) -> None:
        await until(
            stopping,
            self._clock.run(),
            self._sweeps.run(),
            self._follow_events(),
            self._topics.run(),
            failing_tables.keep_watch(self._store),
        )

    async def _follow_events(self) -> None:
        await self._parts.definitions.caught_up.wait()
        await self._parts.bus.consume(topics.EVENTS, GROUP, self._events.handle)
