"""The API as a service."""

import asyncio
from collections.abc import Mapping
from functools import cached_property

from sqlalchemy import select
from starlette.datastructures import State

from firelane_api.bootstrap import bootstrap
from firelane_api.context import Context
from firelane_api.deferring import Deferred
from firelane_api.gauges import Gauges
from firelane_api.healing import heal
from firelane_api.operations.replaying.working import keep_replaying
from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_platform.bus import Record
from firelane_platform.outage import Unavailable, persist
from firelane_platform.service import Asgi, Parts, until
from firelane_store.outbox import Store

_HEAL_SECONDS = 60


class Api:
    def __init__(self, parts: Parts, catalog: Catalog, store: Store) -> None:
        self.context = Context(parts, catalog, store)
        self.measure = Gauges(self.context).measure
        self._started = asyncio.Event()

    @cached_property
    def routes(self) -> Mapping[str, Asgi]:
        state, turn = State({"context": self.context, "started": self._started}), asyncio.Lock()
        api = Deferred(turn, "firelane_api.web.app", state)
        return {
            "/api/": api,
            "/mcp": Deferred(
                turn, "firelane_api.assistants", api, self.context.parts.settings.public_url, turn
            ),
            "/": Deferred(turn, "firelane_api.console.app", state),
        }

    async def run(self, stopping: asyncio.Event) -> None:
        mailboxes = self.context.parts.bus.follow(topics.MAILBOXES, self._note_mailboxes)
        await until(stopping, self._keep_house(), mailboxes.run(), keep_replaying(self.context))

    async def check(self) -> None:
        if not self._started.is_set():
            raise Unavailable("The API has yet to set up the first admin and the default project")
        await self.context.store.read(lambda connection: connection.scalar(select(1)))

    def _note_mailboxes(self, records: list[Record]) -> None:
        for record in records:
            self.context.mailboxes.apply(record.value)

    async def _keep_house(self) -> None:
        context = self.context
        database = await persist(lambda: context.change(bootstrap, context.parts.settings))
        self._started.set()
        while True:
            await persist(lambda: heal(context, database))
            await asyncio.sleep(_HEAL_SECONDS)
