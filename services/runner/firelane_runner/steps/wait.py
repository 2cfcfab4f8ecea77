"""Waits for a duration or until a date, holding no worker."""

import time

from firelane_contracts.definitions.steps import WaitUntil
from firelane_contracts.moments import instant, rfc3339
from firelane_runner.steps.call import Call, StepFailed, Suspend


async def perform(call: Call) -> dict[str, str]:
    until = call.record["until"] if "until" in call.record else _end(call)
    if until > time.time():
        raise Suspend(until)
    return {"until": rfc3339(until)}


def _end(call: Call) -> float:
    wait = call.step.wait
    assert wait is not None
    if not isinstance(wait, WaitUntil):
        return time.time() + wait.seconds
    text = call.scope.required(wait.until, "the wait")
    until = instant(text)
    if until is None:
        raise StepFailed(f"Cannot wait until {text[:100]!r}: write the date like 2027-03-01T09:00:00+01:00")
    return until
