"""Reading the records that a run is about."""

from typing import Final

from firelane_contracts import seen
from firelane_contracts.fields.views import View
from firelane_contracts.seen import Seen
from firelane_platform.outage import persist
from firelane_runner.run import Run
from firelane_runner.steps.call import Call
from firelane_runner.tools import Tools
from firelane_store.sight import Sight

GONE: Final = Seen("", {})
"""A record that was found, and deleted before its turn."""


async def complete(tools: Tools, run: Run) -> None:
    """Add to the triggering record what its fire could not carry, or what a rerun's newer steps read."""
    if not (run.roots and (stored := run.roots.record)):
        return
    view, withheld = stored.view, str((run.fire.origin or {}).get("withheld", "")).splitlines()
    if (run.fire.rerun_of or withheld) and (
        live := await _now(tools, run, stored.table, stored.id, "record")
    ):
        view = seen.completed(view, live)
    run.roots.record = Seen(stored.table, view, withheld, strict=True)


async def found(call: Call, id: str) -> Seen:
    """One of the records of the latest `find_records`, as it is now."""
    table = call.result("found")["table"]
    if view := await _now(call.tools, call.run, table, id, "item"):
        return Seen(table, view, strict=True)
    call.log(f"The record {id} is gone, so its steps were left out.")
    return GONE


def in_hand(run: Run) -> Seen | None:
    """The found record that the steps are running for."""
    return next((item for item in reversed(run.items) if isinstance(item, Seen)), None)


def triggering(run: Run) -> Seen | None:
    return run.roots.record if run.roots else None


async def _now(tools: Tools, run: Run, table: str, id: str, root: str) -> View | None:
    project, wants = run.plan.project, run.plan.wants[root]
    return await persist(lambda: tools.store.read(lambda db: Sight(db, project).view(table, id, wants)))
