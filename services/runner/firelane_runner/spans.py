"""What a runner adds to a trace. Nothing here is called unless `tracing.on`."""

from collections.abc import Awaitable, Callable

from firelane_contracts.admission import Admitted
from firelane_contracts.statuses import FAILED
from firelane_platform import tracing
from firelane_runner.checkpoints import Parking
from firelane_runner.execution import Execution
from firelane_runner.interruptions import Failed, Park, Stopped, TimedOut
from firelane_runner.run import Run
from firelane_runner.steps.call import Call
from firelane_store.endings import Ending

_STATUS_BY_END = {Failed: "failed", TimedOut: "timed_out", Stopped: "cancelled", Park: "waiting"}


def admitted(runs: list[Admitted], since: float) -> None:
    for run in runs:
        fire = run.arrival.fire
        facts: tracing.Facts = {"id": fire.id, "name": fire.name, "trigger": fire.trigger}
        with tracing.spans.resume("admit", "consumer", fire.id, fire.traceparent, facts, since):
            tracing.spans.note({"status": run.status, "reason": run.reason})


async def stretch(run: Run, work: Callable[[Run], Awaitable[None]]) -> None:
    """One span for each time that a runner holds the run, since no process could keep one open for days."""
    fire = run.fire
    facts: tracing.Facts = {"id": fire.id, "name": fire.name, "project": run.plan.project}
    with tracing.spans.resume(f"run {fire.name}", "consumer", fire.id, fire.traceparent, facts):
        await work(run)


def left(then: Parking | Ending) -> None:
    """How the stretch in hand ended."""
    status, reason = (then.status, None) if isinstance(then, Parking) else then.verdict[:2]
    tracing.spans.note({"status": status, "reason": reason}, failed=status in FAILED)


class TracedExecution(Execution):
    """With a span for each try of a step."""

    __slots__ = ()

    async def _step(self, call: Call) -> None:
        step, record = call.step, call.record
        facts: tracing.Facts = {"id": call.run.fire.id, "step.kind": step.kind, "step.path": call.path}
        with tracing.spans.inside(f"step {step.id or step.kind}", facts):
            status, attempts = "interrupted", record["attempts"]
            try:
                await super()._step(call)
                status = "succeeded"
            except (Failed, TimedOut, Stopped, Park) as end:
                will_retry = isinstance(end, Park) and "error" in record and record["attempts"] > attempts
                status = "retrying" if will_retry else _STATUS_BY_END.get(type(end), "failed")
                raise
            finally:
                answer = (record.get("output") or {}).get("status") if step.http else None
                tracing.spans.note(
                    {"status": status, "step.attempt": record["attempts"], "step.http_status": answer},
                    failed=status in ("retrying", *FAILED),
                )
