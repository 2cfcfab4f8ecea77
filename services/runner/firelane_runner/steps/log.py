"""Writes a line to the run's history."""

from firelane_runner.steps.call import Call


async def perform(call: Call) -> str:
    assert call.step.log is not None
    call.hides_secrets = True
    line = call.scope.text(call.step.log)
    call.log(line)
    return line
