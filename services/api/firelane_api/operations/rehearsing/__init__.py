"""Replaying history through an automation, saved or not. It only reads."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Iterable
from contextlib import AsyncExitStack, aclosing
from typing import Any

from pydantic import Field

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import unacceptable
from firelane_api.operations.rehearsing import blind_spots, casting, reports
from firelane_api.operations.rehearsing.changes import Changes
from firelane_api.operations.rehearsing.events import Events
from firelane_api.operations.rehearsing.kept import KeptFires
from firelane_api.operations.rehearsing.rebuilds import Rebuilds
from firelane_api.operations.rehearsing.reports import Rehearsal
from firelane_api.operations.rehearsing.slots import Slots
from firelane_api.operations.rehearsing.stage import Source, Stage
from firelane_api.operations.rehearsing.sweeps import Sweeps
from firelane_contracts.model import Model, Name
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.comparing import Comparison
from firelane_contracts.rehearsal.tally import DAY, Occurrence, Tally
from firelane_store.records.log import KEPT_DAYS

__all__ = ["Rehearsal", "Rehearse", "rehearse"]

_MOST_SECONDS = 120
_SLICE_SECONDS = 0.002
_SOURCES: dict[str, type[Source]] = {"record": Changes, "table": Rebuilds, "event": Events, "schedule": Slots}
_AT_ONCE = asyncio.Semaphore(2)


class Rehearse(Model):
    days: int = Field(30, ge=1, le=3660)
    """How far back to go. A year is the most that is replayed."""
    definition: dict[str, Any] | None = None
    """An automation, or a whole definitions file that has it. Default: the saved one."""
    project: Name | None = None
    """Where a new automation would go. Default: the caller's own."""


async def rehearse(context: Context, caller: Caller, name: str, request: Rehearse) -> Rehearsal:
    cast = await casting.cast(context, caller, name, request.definition, request.project)
    async with _AT_ONCE:
        now = time.time()
        stage = Stage(context, now - request.days * DAY, now)
        stage.start_at(now - KEPT_DAYS * DAY, "A rehearsal goes back a year at most")
        url = context.parts.settings.public_url
        tallies = [Tally(plan, outlets, url) for plan, outlets in cast.versions]
        comparison = Comparison(*tallies) if len(tallies) > 1 else None
        sources = [_source(stage, tally.plan) for tally in tallies]
        # Both versions start where the later of them can, or the comparison would not be fair.
        for source, tally in zip(sources, tallies, strict=True):
            await source.survey()
            tally.strict = source.reads_a_removed_field
        await _replay(sources, tallies)
        await context.store.read(blind_spots.note, stage, tallies[0], comparison)
        return await asyncio.to_thread(reports.of, stage, tallies[0], comparison, request.days, cast)


def _source(stage: Stage, plan: Plan) -> Source:
    assert plan.trigger is not None
    sweeps = plan.trigger.schedule and plan.record_table
    return (Sweeps if sweeps else _SOURCES.get(plan.trigger.kind, KeptFires))(stage, plan)


async def _replay(sources: list[Source], tallies: list[Tally]) -> None:
    """A page for each version in turn, so that they keep in step."""
    deadline = time.monotonic() + _MOST_SECONDS
    async with AsyncExitStack() as stack:
        going: dict[Tally, AsyncGenerator[Iterable[Occurrence]]] = {
            tally: await stack.enter_async_context(aclosing(source.pages()))
            for source, tally in zip(sources, tallies, strict=True)
        }
        while going:
            for tally, pages in list(going.items()):
                if (page := await anext(pages, None)) is None:
                    del going[tally]
                    await asyncio.to_thread(tally.settle, math.inf)
                else:
                    await asyncio.to_thread(_hear, tally, page, deadline)


def _hear(tally: Tally, page: Iterable[Occurrence], deadline: float) -> None:
    rested = time.monotonic()
    for one in page:
        tally.hear(one)
        if (now := time.monotonic()) - rested < _SLICE_SECONDS:
            continue
        if now > deadline:
            raise unacceptable("days", f"this takes more than {_MOST_SECONDS} s to replay; ask for fewer")
        # Hands the interpreter to the event loop, which would otherwise wait 5 ms after each system call.
        time.sleep(0)
        rested = now
