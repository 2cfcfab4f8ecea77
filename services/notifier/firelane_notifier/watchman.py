"""Looks for silence when an automation changes and when its time is up, and makes no query in between."""

import asyncio
import logging
import math
from functools import partial

from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AnyEntry, AutomationEntry
from firelane_notifier import silence
from firelane_notifier.announcing import Announcer
from firelane_platform.outage import persist
from firelane_platform.pacing import paced
from firelane_store.outbox import Store

log = logging.getLogger(__name__)

_TICK_SECONDS = paced(0.5)
_REST_AFTER_FAULT = 60
_AT_ONCE = 100


class Watchman:
    def __init__(self, catalog: Catalog, store: Store, announcer: Announcer) -> None:
        self._catalog = catalog
        self._store = store
        self._announcer = announcer
        self._look_at: dict[str, float] = {}

    async def run(self) -> None:
        self._look_at = dict.fromkeys(self._catalog.automations, 0.0)
        self._catalog.watch(self._changed)
        while True:
            now = self._announcer.clock()
            due = [id for id, at in self._look_at.items() if at <= now]
            for id in due:
                del self._look_at[id]
            for start in range(0, len(due), _AT_ONCE):
                some = due[start : start + _AT_ONCE]
                try:
                    await persist(partial(self._look, some))
                except Exception:
                    # Ending the service would stop every other alert too.
                    log.exception("Could not look for silence")
                    self._look_at |= dict.fromkeys(some, now + _REST_AFTER_FAULT)
            await asyncio.sleep(_TICK_SECONDS)

    def _changed(self, entry: AnyEntry) -> None:
        if isinstance(entry, AutomationEntry):
            self._look_at[entry.id] = 0.0

    async def _look(self, automations: list[str]) -> None:
        # Taken before the survey, or a fire just after it would count as one that never came.
        now = self._announcer.clock()
        pulses = await self._store.read(silence.survey, automations)
        await self._announcer.announce(silence.decide, pulses, now)
        for pulse in pulses:
            if (at := pulse.next_look(now)) is not None:
                self._look_at[pulse.subject.id] = min(at, self._look_at.get(pulse.subject.id, math.inf))
