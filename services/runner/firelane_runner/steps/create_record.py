"""Adds a record to a table. It commits with the step's checkpoint, so it is added exactly once."""

from typing import Any

from firelane_runner.steps import records
from firelane_runner.steps.call import Call


async def perform(call: Call) -> Any:
    step = call.step.create_record
    assert step is not None
    call.hides_secrets = True
    return await records.create(call, step.table, call.scope.value(step.fields))
