"""The runner's parts, wired together."""

import asyncio
import logging
from collections.abc import Mapping

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_platform.egress.http import HttpClient
from firelane_platform.outage import Unavailable
from firelane_platform.service import Asgi, Parts, until
from firelane_runner import preloading, retention, watermark
from firelane_runner.awaited_events import AwaitedEvents
from firelane_runner.dispatching import Dispatcher
from firelane_runner.intake import Intake
from firelane_runner.leases import Lease
from firelane_runner.tools import Tools
from firelane_runner.workers import Workers
from firelane_store.outbox import Store
from firelane_store.plans import Plans

log = logging.getLogger(__name__)

GROUP = "runner"
# Inside the 30 s that Kubernetes allows between SIGTERM and SIGKILL.
_DRAIN_SECONDS = 20


class Runner:
    routes: Mapping[str, Asgi] = {}

    def __init__(self, parts: Parts, catalog: Catalog, store: Store) -> None:
        self._tools = tools = Tools(parts, catalog, store, HttpClient(parts.settings.egress_allow))
        self._workers = Workers(tools)
        self._lease = Lease(store, self._workers, parts.settings.lease_seconds)
        self._plans = plans = Plans(store)
        self._dispatcher = Dispatcher(tools, self._lease.owner, plans, self._workers)
        self._intake = Intake(tools, self._lease.owner, plans, self._workers, self._dispatcher)
        self._working = asyncio.Event()

    async def check(self) -> None:
        if not self._working.is_set():
            raise Unavailable("The runner has yet to read the definitions and take its lease")

    async def run(self, stopping: asyncio.Event) -> None:
        drained = asyncio.Event()
        async with asyncio.TaskGroup() as group:
            group.create_task(until(drained, self._keep_lease()))
            await until(stopping, self._work())
            await self._workers.drain(_DRAIN_SECONDS)
            drained.set()
        await self._tools.http.close()
        try:
            if self._working.is_set():
                await self._lease.release()
        except Unavailable as outage:
            log.warning("The lease is left to expire: %s", outage)

    async def _keep_lease(self) -> None:
        # Without the definitions it would miss a pause or a secret.
        await self._tools.parts.definitions.caught_up.wait()
        await self._lease.acquire()
        self._working.set()
        await self._lease.keep()

    async def _work(self) -> None:
        await self._working.wait()
        parts = self._tools.parts
        async with asyncio.TaskGroup() as group:
            group.create_task(parts.bus.consume(topics.FIRES, GROUP, self._intake.handle))
            group.create_task(
                parts.bus.consume(
                    topics.EVENTS, watermark.GROUP, AwaitedEvents(self._tools.store, parts.blobs).handle
                )
            )
            group.create_task(self._dispatcher.run())
            group.create_task(preloading.preload(self._tools.catalog, self._plans))
            group.create_task(retention.keep_pruning(self._tools))
