"""The notifier: run outcomes in, notifications and alerts out."""

import asyncio
import time
from collections.abc import Callable, Mapping

from firelane_contracts import topics
from firelane_contracts.alerts import Channel
from firelane_contracts.catalog import Catalog
from firelane_contracts.events import Notice, RunsEnded, Told, read_runs
from firelane_notifier import approvals, dead_letters, failures, notices, pruning, refusals, telling
from firelane_notifier.announcing import Announcer
from firelane_notifier.channels import Send
from firelane_notifier.channels.mail import Mail
from firelane_notifier.channels.posting import Posting
from firelane_notifier.courier import Courier
from firelane_notifier.watchman import Watchman
from firelane_platform.bus import DEAD_LETTERS, Record, Rejected
from firelane_platform.bus.decoding import decoded
from firelane_platform.service import Asgi, Parts, until
from firelane_store.outbox import Store

GROUP = "notifier"


class Notifier:
    routes: Mapping[str, Asgi] = {}

    def __init__(
        self, parts: Parts, catalog: Catalog, store: Store, clock: Callable[[], float] = time.time
    ) -> None:
        self._parts = parts
        self._catalog = catalog
        self._store = store
        self._announcer = Announcer(parts.settings, catalog, store, clock)
        self._posting = Posting(parts, catalog)
        self._channels: dict[Channel, Send] = {
            "email": Mail(parts.settings, catalog).send,
            "slack": self._posting.to_slack,
            "webhook": self._posting.to_webhook,
        }

    async def run(self, stopping: asyncio.Event) -> None:
        try:
            await until(stopping, self._work())
        finally:
            await self._posting.close()

    async def check(self) -> None:
        """A channel that is down does not count: its alerts wait, and the inbox works."""
        await self._parts.bus.check()

    async def _work(self) -> None:
        # Without the rules, alerts would go to the wrong addresses and miss their channels.
        await self._parts.definitions.caught_up.wait()
        bus, settings, catalog, store = self._parts.bus, self._parts.settings, self._catalog, self._store
        announcer = self._announcer
        async with asyncio.TaskGroup() as group:
            group.create_task(bus.consume(topics.RUNS, GROUP, self._on_runs))
            group.create_task(bus.consume(DEAD_LETTERS, GROUP, self._on_dead_letters))
            group.create_task(Watchman(catalog, store, announcer).run())
            group.create_task(pruning.run(store, catalog, settings.topic_retention_days, announcer.clock))
            for channel, send in self._channels.items():
                group.create_task(
                    Courier(channel, send, catalog, store, announcer, settings.lease_seconds).run()
                )

    async def _on_runs(self, records: list[Record]) -> list[Rejected]:
        events, rejected = decoded(records, read_runs)
        outcomes = [one for _, event in events if isinstance(event, RunsEnded) for one in event.outcomes]
        noticed = [event for _, event in events if isinstance(event, Notice)]
        await self._announcer.announce(failures.decide, list(filter(failures.concerns, outcomes)))
        await self._announcer.announce(refusals.decide, list(filter(refusals.concerns, outcomes)))
        await self._announcer.announce(notices.decide, noticed)
        messages = [event for _, event in events if isinstance(event, Told)]
        if unfinished := list(filter(approvals.concerns, outcomes)):
            messages += await self._store.read(approvals.not_carried_out, unfinished)
        await self._announcer.announce(telling.decide, messages)
        return rejected

    async def _on_dead_letters(self, records: list[Record]) -> list[Rejected]:
        await self._announcer.announce(dead_letters.decide, list(map(dead_letters.read, records)))
        return []
