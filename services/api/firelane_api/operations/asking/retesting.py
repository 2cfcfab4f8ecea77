"""How to try a repair without doing again what the failed run has already done."""

from typing import Any

from sqlalchemy import Connection, false, select

from firelane_api.errors import Conflict
from firelane_api.operations import defined
from firelane_api.operations.replaying.orders import Rerun
from firelane_contracts import progress
from firelane_contracts.definitions.steps import Step, walk
from firelane_store import plans
from firelane_store.schema.runs import runs, steps


def safe_rerun(connection: Connection, name: str, failed_run: str) -> Rerun:
    """From the first step, unless the run had an effect. Raises Conflict if it cannot be carried on."""
    rows = connection.execute(
        select(runs.c.version, steps.c.path, steps.c.record)
        .join(steps, steps.c.run_seq == runs.c.seq)
        .where(runs.c.id == failed_run, steps.c.nested == false())
    ).all()
    records = {int(row.path): progress.read(row.record) for row in rows}
    if not any("effect" in record for record in records.values()):
        return Rerun()
    now = defined.automation(connection, name, lock=False).plan
    (then,) = plans.load(connection, {(now.id, rows[0].version)}).values()
    finished = sum(record["status"] == "succeeded" for record in records.values())
    begun = finished + ("effect" in records.get(finished, ()))
    if _outline(then.steps, finished, begun) != _outline(now.steps, finished, begun):
        raise Conflict(
            "The failed run has already sent or changed something, and the steps that it finished are no"
            " longer the same. A test would have to do them again, so rerun it yourself if that is safe."
        )
    return Rerun(from_failed_step=True)


def _outline(taken: list[Step], finished: int, begun: int) -> Any:
    """Of a loop that was left half done only the layout counts, since the repair is likely to be in it."""
    layout = [(place, step.kind, step.id) for place, step in walk(taken[:begun])]
    return [step.written() for step in taken[:finished]], layout
