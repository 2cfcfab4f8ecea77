"""Finds records. The history gets their ids and names; their fields are read when a step runs for one."""

from typing import Any

from firelane_contracts import seen
from firelane_contracts.conditions import Condition
from firelane_contracts.definitions.records import MOST_RECORDS
from firelane_contracts.fields.values import recorded_name
from firelane_contracts.fields.views import View, look_up
from firelane_contracts.templates import spelled
from firelane_contracts.tokens import MISSING, Scope
from firelane_runner.steps import records
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import sight
from firelane_store.sight import Matches, Sight


async def perform(call: Call) -> dict[str, Any]:
    step, project = call.step.find_records, call.run.plan.project
    assert step is not None
    views, left_out = await search(call, step.table, step.where, step.limit or MOST_RECORDS)
    if left_out and step.limit is None:
        raise StepFailed(
            f"{len(views) + left_out:,} records match, and a step takes at most {MOST_RECORDS:,}."
            " Narrow `where`, or set `limit` to take the oldest"
        )
    with records.refusals():
        table = await call.tools.store.read(lambda db: Sight(db, project).table(step.table).definition)
    if left_out:
        call.log(f"Found {len(views)} records, which is the limit, and left out {left_out:,} more.")
    return {
        "table": step.table,
        "count": len(views),
        "left_out": left_out,
        "ids": [view["id"] for view in views],
        "names": [recorded_name(table, view["id"], view["name"]) for view in views],
    }


async def search(call: Call, table: str, where: Condition | None, limit: int) -> Matches:
    paths = list(where.paths()) if where else []
    given = {path: call.scope.find(path) for path in paths if path[0] != "item"}
    for path in (path for path, value in given.items() if value is MISSING):
        call.log(f"{spelled(path)} is missing, so no test against it holds.")

    def holds(view: View) -> bool:
        scope = Scope(lambda path: given[path] if path in given else look_up(view, path[1:]))
        return where is None or where.holds(scope)

    store, project, wants = call.tools.store, call.run.plan.project, seen.wanted("item", paths)
    async with call.tools.table_scans.take(table):
        with records.refusals():
            await store.read(lambda db: Sight(db, project).must_have(table, wants))
            return await sight.search(store, project, table, wants, holds, limit)
