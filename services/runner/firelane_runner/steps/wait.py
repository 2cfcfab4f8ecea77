"""Waits for a duration or until a date, holding no worker."""

import time

from firelane_contracts import rendering
from firelane_contracts.definitions.steps import WaitUntil
from firelane_contracts.moments import rfc3339
from firelane_runner.steps.call import Call, Suspend


async def perform(call: Call) -> dict[str, str]:
    until = call.record["until"] if "until" in call.record else _end(call)
    if until > time.time():
        raise Suspend(until)
    return {"until": rfc3339(until)}


def _end(call: Call) -> float:
    wait = call.step.wait
    assert wait is not None
    return rendering.until(wait, call.scope) if isinstance(wait, WaitUntil) else time.time() + wait.seconds
