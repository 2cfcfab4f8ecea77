"""Ends the run, or in a loop the item, unless a condition holds."""

from firelane_runner.steps.call import Call


async def perform(call: Call) -> bool:
    assert call.step.continue_if is not None
    failure = call.step.continue_if.failure(call.scope)
    if failure is not None:
        # Asked again, since the sentence quotes a value cut short, and half a secret would escape the mask.
        call.hides_secrets = True
        call.log(f"Stopped here: {call.step.continue_if.failure(call.scope) or 'the condition is false'}")
        call.record["stops"] = True
    return failure is None
