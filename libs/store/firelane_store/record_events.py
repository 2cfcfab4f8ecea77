"""Turning what happens to a table into fires, in the transaction in which it happens.

So each fire is for the automations, versions and statuses of that moment, and `matches` sees both sides.
"""

from collections.abc import Sequence
from functools import lru_cache

from sqlalchemy import Connection, bindparam, delete, select

from firelane_contracts import ids, jsontext, topics
from firelane_contracts.definitions.tables import Table
from firelane_contracts.fields.records import Change, sides
from firelane_contracts.plans import Plan
from firelane_contracts.rebuilds import Rebuild
from firelane_contracts.record_fires import RecordRule
from firelane_platform.database.sql import among, upsert
from firelane_store import lifecycle, outbox
from firelane_store.lifecycle import AutomationState
from firelane_store.resources import Resource
from firelane_store.schema.definitions import automations
from firelane_store.schema.triggers import failing_tables, watching
from firelane_store.sight import Sight
from firelane_store.steadiness import once

FAILING_SECONDS = 30 * 60

_WATCHERS = select(watching.c.automation_id).where(
    watching.c.table_name == bindparam("table"), watching.c.trigger == bindparam("kind")
)
_decode = lru_cache(maxsize=1024)(Plan.decode)


def announce(connection: Connection, table: Resource[Table], changes: Sequence[Change]) -> None:
    """Call within `Store.write`, once the changes are written."""
    for state in once(connection, (announce, table.id), lambda: _listeners(connection, table, "record")):
        plan, sight = state.plan, Sight(connection, state.plan.project)
        rule = RecordRule(plan, table.definition, sight.definition, state.status)
        heard, lack = list(filter(rule.hears, changes)), sight.lack(table, plan.wants_at_admission)
        viewer = sight.viewer(table, plan.wants["record"], sides(heard))
        fires = list(rule.unjudged(heard, viewer, lack) if lack else rule.fires(heard, viewer))
        entry = state.entry() if fires and plan.order else None
        for change, fire in fires:
            key = entry and fire.body and entry.order_key(fire, fire.body.inline_bytes())
            outbox.send_in_order(connection, topics.FIRES, fire, key or change.record.id)


def rebuilt(connection: Connection, table: Resource[Table], rebuild: Rebuild) -> None:
    """Call within `Store.write`."""
    if rebuild.error is not None:
        _note_failure(connection, table, rebuild.at, jsontext.printable(rebuild.error))
        return
    connection.execute(delete(failing_tables).where(failing_tables.c.table_id == table.id))
    origin = {"table": table.name, "author": rebuild.author, "rows": rebuild.rows}
    for state in _listeners(connection, table, "table"):
        entry = state.entry()
        fire = entry.fire(ids.derived(entry.id, "rebuild", table.id, rebuild.id), rebuild.at, origin=origin)
        outbox.send_in_order(connection, topics.FIRES, fire, entry.order_key(fire) or entry.id)


def _listeners(connection: Connection, table: Resource[Table], kind: str) -> list[AutomationState]:
    if not (watchers := connection.scalars(_WATCHERS, {"table": table.name, "kind": kind}).all()):
        return []
    states = lifecycle.load(connection, among(automations.c.id, watchers), lock=False, decode=_decode)
    # On Postgres an apply may have committed between the two reads.
    return [one for one in states if table.serves(one.plan.project) and table.name in one.listens_to]


def _note_failure(connection: Connection, table: Resource[Table], at: float, error: str) -> None:
    first = upsert(connection, failing_tables).values(
        table_id=table.id, since=at, error=error, tell_at=at + FAILING_SECONDS
    )
    connection.execute(first.on_conflict_do_update(index_elements=["table_id"], set_={"error": error}))
