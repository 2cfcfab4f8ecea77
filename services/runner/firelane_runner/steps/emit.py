"""Publishes an event. It commits with the step's checkpoint, so it is raised exactly once."""

from firelane_contracts.raising import raise_event
from firelane_platform import tracing
from firelane_runner.steps.call import Call


async def perform(call: Call) -> dict[str, str]:
    step, run = call.step.emit, call.run
    assert step is not None
    call.hides_secrets = True
    event = await raise_event(
        call.tools.catalog,
        call.tools.parts.blobs,
        project=run.plan.project,
        name=step.event,
        id=call.key,
        data=call.scope.value(step.data),
        depth=(run.fire.depth or 0) + 1,
        traceparent=tracing.spans.traceparent() if tracing.on else run.fire.traceparent,
    )
    run.events.append(event)
    call.record["effect"] = True
    return {"name": step.event, "id": call.key}
