"""Waits for an event with matching data. Any since the run's fire counts, so none slips by early."""

import time
from typing import Any

from firelane_contracts import bodies, jsontext
from firelane_contracts.events import Body
from firelane_contracts.wait_keys import wait_key
from firelane_runner import awaited_events
from firelane_runner.steps.call import Call, StepFailed, Suspend
from firelane_runner.watermark import RETRY_SECONDS


async def perform(call: Call) -> Any:
    step, run = call.step.wait_for_event, call.run
    assert step is not None
    values = {path: call.scope.required(value, f"the match on {path}") for path, value in step.match.items()}
    key = wait_key(step.event, values)
    if "until" not in call.record:
        # No query yet: parking looks, for a whole batch at once, whether the event has come already.
        call.record["until"] = time.time() + step.timeout.seconds
        raise Suspend(call.record["until"], key)
    until = call.record["until"]
    expired = time.time() >= until and await call.tools.events_heard.has_passed(until)
    used = {id for record in run.records.values() for id in record.get("heard", ())}
    found, seen = await call.tools.store.read(
        awaited_events.first, key, run.fire.at, until, run.plan.project, used
    )
    if found is not None:
        call.record["heard"] = [found.event_id]
        return jsontext.loads(
            await bodies.unpack(Body.model_validate_json(found.body), call.tools.parts.blobs)
        )
    if not expired:
        raise Suspend(max(until, time.time() + RETRY_SECONDS), key, seen)
    if step.on_timeout == "fail":
        raise StepFailed(f"No matching {step.event} event came within {step.timeout}")
    call.log(f"No matching {step.event} event came within {step.timeout}.")
    return {"timed_out": True}
