"""Ends the run, or in a loop the item, unless a condition holds."""

from firelane_runner.steps.call import Call


async def perform(call: Call) -> bool:
    assert call.step.continue_if is not None
    failure = call.step.continue_if.failure(call.scope)
    if failure is not None:
        call.log(f"Stopped here: {failure}")
        call.record["stops"] = True
    return failure is None
