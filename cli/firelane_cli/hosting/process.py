"""The life of a server process, from its first request to a clean exit on SIGTERM."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
from collections.abc import Awaitable, Callable, Sequence

from firelane_cli.hosting import scraping, web
from firelane_cli.hosting.wiring import Assembly
from firelane_platform import presence
from firelane_platform.outage import Unavailable
from firelane_platform.service import Service, until

log = logging.getLogger(__name__)


class Process:
    def __init__(self, assembly: Assembly, services: Sequence[Service]) -> None:
        self._assembly = assembly
        self._services = services
        self._stopping = asyncio.Event()

    async def run(
        self, listener: socket.socket, when_ready: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """`when_ready` is awaited once the services can work, and before /readyz says so."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        _tune()
        opened, finished, store = asyncio.Event(), asyncio.Event(), self._assembly.store

        async def check() -> None:
            if not opened.is_set():
                await self._check()
                raise Unavailable("Still starting")
            await self._check()

        routes = {prefix: app for service in self._services for prefix, app in service.routes.items()}
        front = web.Front(routes, check, lambda: scraping.page(self._services))
        support = [self._assembly.parts.definitions.run(), *([store.relay()] if store else [])]
        support.append(presence.beat(self._assembly.parts.coordination, list(map(_name_of, self._services))))
        async with asyncio.TaskGroup() as outer:
            outer.create_task(until(finished, *support))
            async with asyncio.TaskGroup() as group:
                group.create_task(web.serve(front, listener, self._stopping))
                group.create_task(until(self._stopping, self._open(opened, when_ready)))
                for service in self._services:
                    group.create_task(service.run(self._stopping))
            finished.set()
        if store:
            await store.close()
        log.info("Stopped")

    async def _open(self, opened: asyncio.Event, when_ready: Callable[[], Awaitable[None]] | None) -> None:
        delay = 0.01
        while True:
            try:
                await self._check()
                break
            except Unavailable as outage:
                if delay > 1:
                    log.warning("Not ready: %s", outage)
                await asyncio.sleep(delay)
                delay = min(delay * 1.3, 2)
        if when_ready:
            await when_ready()
        opened.set()
        log.info("Ready")

    async def _check(self) -> None:
        parts, store = self._assembly.parts, self._assembly.store
        if self._stopping.is_set():
            raise Unavailable("Stopping")
        await parts.bus.check()
        if not parts.definitions.caught_up.is_set():
            raise Unavailable("The definitions topic has yet to be read")
        if store:
            from firelane_store.migrating import is_migrated

            if not await store.read(is_migrated):
                raise Unavailable("The database is not at this release's schema: run firelane migrate")
        for service in self._services:
            await service.check()


def _name_of(service: Service) -> str:
    return type(service).__module__.partition(".")[0].removeprefix("firelane_").replace("_", "-")


def _tune() -> None:
    # Nearly all garbage goes by reference counts, and full collections over a batch in flight only cost time.
    gc.enable()
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    # Each run in flight may hold a connection, and the usual soft limit is 1,024 files.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65_536) if hard > 0 else 10_240, hard))
