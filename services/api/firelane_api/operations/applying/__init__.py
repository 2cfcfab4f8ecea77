"""Applying a definitions file: all of it, or nothing.

The work is planned on a snapshot, off the event loop and outside any transaction. It is committed only if
no definition has changed since; otherwise it is planned again.
"""

import asyncio
import contextlib
from functools import partial
from typing import Any

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Unacceptable
from firelane_api.operations import projects
from firelane_api.operations.applying import permitting, reshaping, snapshots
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
    if "project" not in file.model_fields_set:
        file = file.model_copy(update={"project": caller.project})
    await context.store.read(projects.must_be_open_to, caller, file.project)
    async with context.applying:
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(Outdated):
                return await _attempt(context, caller, file, options)
    raise Unavailable("Other applies kept changing the definitions")


async def _attempt(context: Context, caller: Caller, file: Definitions, options: Options) -> Applied:
    snapshot = await context.store.read(snapshots.take, file, options.prune)
    permitting.refuse_outdated(options.expected, file.project, snapshot)
    veil = partial(permitting.veiled, caller=caller, file=file, snapshot=snapshot)
    try:
        edits = await asyncio.to_thread(Planner(file, snapshot, context.parts.settings, options, caller).plan)
        await reshaping.survey(context, caller, edits)
        commit = await asyncio.to_thread(Commit, context.parts, caller, edits, options)
        if options.dry_run:
            await context.store.read(commit.rehearse)
        else:
            await context.change(commit.write)
    except Unacceptable as refusal:
        raise Unacceptable(veil(refusal.problems)) from None
    return await asyncio.to_thread(commit.report, veil)
