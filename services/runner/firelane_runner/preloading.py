"""Reading the plans of schedules ahead of time, since thousands of them may come due in the same second."""

import asyncio
from functools import partial

from firelane_contracts.catalog import Catalog
from firelane_contracts.entries import AnyEntry, AutomationEntry
from firelane_platform.outage import persist
from firelane_store.plans import Plans, Version

_BATCH = 100


async def preload(catalog: Catalog, plans: Plans) -> None:
    wanted: list[Version] = []
    changed = asyncio.Event()

    def note(entry: AnyEntry) -> None:
        if isinstance(entry, AutomationEntry) and entry.status == "active" and entry.trigger.schedule:
            wanted.append((entry.id, entry.definition_version))
            changed.set()

    for entry in catalog.with_trigger("schedule"):
        note(entry)
    catalog.watch(note)
    while await changed.wait():
        batch, wanted[-_BATCH:] = wanted[-_BATCH:], []
        if not wanted:
            changed.clear()
        for plan in (await persist(partial(plans.get, batch))).values():
            plan.work_out()
