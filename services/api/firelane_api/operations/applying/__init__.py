"""Applying a definitions file: all of it, or nothing.

The work is planned on a snapshot, off the event loop and outside any transaction. It is committed only if
no definition has changed since; otherwise it is planned again.
"""

import asyncio
from typing import Any

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations.applying import snapshots
from firelane_api.operations.applying.committing import Commit, Outdated
from firelane_api.operations.applying.planning import Planner
from firelane_api.operations.applying.reports import Applied, Options
from firelane_api.operations.forms import parsed
from firelane_contracts.definitions import Definitions
from firelane_platform.outage import Unavailable

__all__ = ["Applied", "Options", "apply"]

_ATTEMPTS = 25


async def apply(context: Context, caller: Caller, document: Any, options: Options) -> Applied:
    file = await asyncio.to_thread(parsed, Definitions, document)
    async with context.applying:
        for _ in range(_ATTEMPTS):
            snapshot = await context.store.read(snapshots.take, file, options.prune)
            planner = Planner(file, snapshot, context.parts.settings, options)
            edits = await asyncio.to_thread(planner.plan)
            commit = await asyncio.to_thread(Commit, context.parts, caller, edits, options)
            try:
                if options.dry_run:
                    await context.store.read(commit.rehearse)
                else:
                    await context.change(commit.write)
            except Outdated:
                continue
            return await asyncio.to_thread(commit.report)
    raise Unavailable("Other applies kept changing the definitions")
