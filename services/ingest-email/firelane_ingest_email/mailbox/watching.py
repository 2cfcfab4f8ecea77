"""One watcher for each folder that an active automation names, across all replicas."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from firelane_contracts import topics
from firelane_contracts.catalog import Catalog
from firelane_contracts.mailboxes import MailboxStates
from firelane_ingest_email.mailbox.ledger import Ledger
from firelane_ingest_email.mailbox.watches import Orphan, Watch, wanted
from firelane_ingest_email.reading import MailReader
from firelane_platform.bus import Record
from firelane_platform.outage import persist
from firelane_platform.service import Parts, until

if TYPE_CHECKING:
    from firelane_platform.oauth import AccessTokens

_ORPHAN_SECONDS = 10
"""The entries of one apply arrive in any order, so a missing mailbox may be on its way."""


class Mailboxes:
    def __init__(self, parts: Parts, catalog: Catalog, reader: MailReader) -> None:
        self._parts = parts
        self._catalog = catalog
        self._reader = reader
        self._states = MailboxStates()
        self._follower = parts.bus.follow(topics.MAILBOXES, self._apply)
        self._changed = asyncio.Event()
        catalog.watch(lambda _: self._changed.set())

    async def run(self, stopping: asyncio.Event) -> None:
        """Stopping in the middle of a look loses nothing: the cursor has not moved."""
        await until(stopping, self._follower.run(), self._keep_in_step())

    def _apply(self, records: list[Record]) -> None:
        for record in records:
            self._states.apply(record.value)

    async def _keep_in_step(self) -> None:
        await self._parts.definitions.caught_up.wait()
        running: dict[str, tuple[Watch | Orphan, asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                watches = wanted(self._catalog)
                for name in [name for name, (watch, _) in running.items() if watches.get(name) != watch]:
                    running.pop(name)[1].cancel()
                for name in watches.keys() - running.keys():
                    running[name] = watches[name], group.create_task(self._take_turns(name, watches[name]))
                await self._changed.wait()

    async def _take_turns(self, name: str, watch: Watch | Orphan) -> None:
        if isinstance(watch, Orphan):
            await asyncio.sleep(_ORPHAN_SECONDS)
        while True:
            async with self._parts.coordination.lease(name, self._parts.settings.lease_seconds) as lost:
                await until(lost, self._report(watch) if isinstance(watch, Orphan) else self._watch(watch))

    async def _watch(self, watch: Watch) -> None:
        # IMAP and HTTP clients stay unloaded in a deployment that has no mailbox.
        from firelane_ingest_email.mailbox.watcher import Watcher

        ledger = await self._ledger([entry.id for entry in watch.automations])
        await Watcher(watch, ledger, self._parts, self._catalog, self._reader, self._tokens).run()

    async def _report(self, orphan: Orphan) -> None:
        ledger = await self._ledger([orphan.automation.id])
        await ledger.failed(f"This automation's project has no mailbox named {orphan.mailbox!r}", blip=0)

    async def _ledger(self, automations: list[str]) -> Ledger:
        """With all that the lease's last holder stored."""
        await persist(self._follower.catch_up)
        return Ledger(self._parts.bus, self._states, automations)

    @cached_property
    def _tokens(self) -> "AccessTokens":
        from firelane_platform.oauth import AccessTokens

        return AccessTokens(self._parts, topics.MAILBOXES)
