"""The notifier: run outcomes in, notifications and alerts out."""

import asyncio
from collections.abc import Mapping

from firelane_contracts.catalog import Catalog
from firelane_platform.service import Asgi, Parts
from firelane_store.outbox import Store


class Notifier:
    routes: Mapping[str, Asgi] = {}

    def __init__(self, parts: Parts, catalog: Catalog, store: Store) -> None:
        self._parts = parts

    async def run(self, stopping: asyncio.Event) -> None:
        await stopping.wait()

    async def check(self) -> None:
        await self._parts.bus.check()
