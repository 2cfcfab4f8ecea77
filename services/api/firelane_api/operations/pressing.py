"""What Run now brings for a trigger that works on a table."""

import time

from sqlalchemy import Connection

from firelane_api.context import Context
from firelane_api.errors import Conflict
from firelane_contracts import ids
from firelane_contracts.definitions.trigger import Trigger
from firelane_contracts.events import Fire
from firelane_contracts.plans import Plan
from firelane_store import sweeping
from firelane_store.lifecycle import AutomationState
from firelane_store.records import reading
from firelane_store.sight import Sight, Unreachable


async def with_records(context: Context, state: AutomationState, by: str, inputs: str | None) -> list[Fire]:
    """A fire for the newest record or, for a schedule, each that matches. Empty for other triggers."""
    plan = state.plan
    if plan.record_table is None:
        return []
    press = state.entry().fire(ids.fresh(), time.time(), by=by, inputs=inputs)
    if state.trigger.record:
        return [await context.store.read(_of_the_newest, plan, press)]
    fires = await sweeping.choose(context.store, plan, press)
    if fires[0].refusal:
        raise Conflict(fires[0].refusal.detail)
    return fires


def origin(trigger: Trigger) -> dict[str, str | int | None] | None:
    """A `table` trigger is told the first of its tables."""
    return {"table": trigger.table.tables[0]} if trigger.table else None


def _of_the_newest(connection: Connection, plan: Plan, press: Fire) -> Fire:
    assert plan.record_table is not None
    sight = Sight(connection, plan.project)
    try:
        table = sight.table(plan.record_table)
    except Unreachable as error:
        raise Conflict(f"{error}.") from None
    if (record := reading.newest(connection, table)) is None:
        raise Conflict(f"Run now uses the newest record, and the table {table.name} has none.")
    rule, [view] = sight.rule(plan, press.status), sight.views(table, plan.wants["record"], [record])
    return rule.carrying(rule.fire(press.id, press.at, by=press.by, inputs=press.inputs), view)
