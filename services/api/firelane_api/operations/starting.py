"""Starting a run by hand. It is admitted here and now, so that the caller learns what is in its way."""

import time
from typing import Any

from sqlalchemy import Connection, select
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, TooFast, Unacceptable
from firelane_api.operations import defined, pressing, samples
from firelane_contracts import bodies, ids, jsontext
from firelane_contracts.admission import Admitted, decide
from firelane_contracts.events import INLINE_BYTES, Body, Fire
from firelane_contracts.model import Kind, Model
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem
from firelane_contracts.roots import FireRoots
from firelane_contracts.rules import Rules
from firelane_contracts.statuses import LISTENING, LIVE, RunStatus
from firelane_contracts.tokens import MISSING
from firelane_platform import tracing
from firelane_store import admission, lanes, lifecycle, metrics, spending, sweeping
from firelane_store.lifecycle import AutomationState
from firelane_store.schema.definitions import definitions
from firelane_store.schema.runs import NOT_SUCCEEDED, runs


class RunWorkflow(Model):
    inputs: dict[str, Any] = {}


class RunAgent(RunWorkflow):
    task: str = ""
    """What it is asked to do. It is passed as the input `task`."""


class RunNow(RunWorkflow):
    payload: Any = None
    """Stands for what the trigger would bring. With one, the conditions apply."""


class Started(TypedDict):
    run_id: str
    status: RunStatus
    reason: str | None
    detail: str | None


async def run_now(context: Context, caller: Caller, name: str, request: RunNow) -> Started:
    rules = context.catalog.rules
    quota = await context.parts.coordination.take(f"run-now:{caller.id}", rules.run_now_per_minute, 60)
    if not quota.allowed:
        message = f"You may press Run now {quota.limit} times a minute (the setting run_now_per_minute)."
        raise TooFast(message, retry_after=round(quota.reset_in, 3))
    state = await context.store.read(defined.automation, name, lock=False)
    caller.must_run(state.plan.project, "automation", name, rules)
    body, data, payload, parent = None, b"", MISSING, tracing.asked_by.get()
    if request.payload is not None:
        data, payload = samples.as_fired(state.trigger, jsontext.dumps(request.payload), Body())
        body = await bodies.pack(data, context.parts.blobs)
    inputs = _overrides(state.plan, request.inputs)
    chosen = await pressing.with_records(context, state, caller.name, inputs)

    def press(connection: Connection, seen: Plan) -> Started:
        lanes.lock(connection, [(seen.id, seen.target_id)])
        state, now = defined.automation(connection, name), time.time()
        must_be_runnable(state)
        _must_be_idle(connection, state.plan)
        origin = pressing.origin(state.trigger)
        fire = state.entry().fire(ids.fresh(), now, by=caller.name, body=body, inputs=inputs, origin=origin)
        _consume_one_shot(connection, state, fire, caller)
        fire.traceparent = tracing.origin("run now", fire.id, now, parent, name)
        if chosen:
            admitted = sweeping.admit(connection, seen, fire, chosen, rules, now)
            return _outcome(connection, caller, seen, fire, admitted)
        roots = FireRoots(fire, data, state.trigger, state.plan.inputs, payload)
        return _admit(connection, caller, state.plan, roots, rules)

    one_shot = state.trigger.schedule and state.trigger.schedule.at
    started = await (context.change if one_shot else context.store.write)(press, state.plan)
    metrics.fires[state.trigger.kind].inc()
    return started


async def run_workflow(context: Context, caller: Caller, name: str, request: RunWorkflow) -> Started:
    return await _run_directly(context, caller, "workflow", name, request.inputs)


async def run_agent(context: Context, caller: Caller, name: str, request: RunAgent) -> Started:
    task = {"task": request.task} if request.task else {}
    return await _run_directly(context, caller, "agent", name, request.inputs | task)


async def _run_directly(
    context: Context, caller: Caller, kind: Kind, name: str, inputs: dict[str, Any]
) -> Started:
    rules = context.catalog.rules

    def start(connection: Connection, parent: str | None) -> Started:
        plan = Plan.decode(defined.find(connection, kind, name).content)
        caller.must_run(plan.project, kind, name, rules)
        fire = Fire(
            id=ids.fresh(),
            definition=plan.id,
            definition_version=plan.version,
            name=name,
            trigger="manual",
            at=time.time(),
            by=caller.name,
            inputs=_overrides(plan, inputs),
        )
        fire.traceparent = tracing.origin("run now", fire.id, fire.at, parent, name)
        return _admit(connection, caller, plan, FireRoots(fire, b"", None, plan.inputs), rules)

    started = await context.store.write(start, tracing.asked_by.get())
    metrics.fires["manual"].inc()
    return started


def must_be_runnable(state: AutomationState) -> None:
    if state.status in ("archived", "trashed"):
        raise Conflict(f"{state.plan.name!r} is {state.status}; restore it first.")


def _must_be_idle(connection: Connection, plan: Plan) -> None:
    for status in LIVE:
        query = select(runs.c.id).where(
            runs.c.definition_id == plan.id, runs.c.status == status, NOT_SUCCEEDED
        )
        if live := connection.scalar(query.limit(1)):
            raise Conflict(f"Run {live} of {plan.name!r} is still {status}.", run_id=live)


def _overrides(plan: Plan, inputs: dict[str, Any]) -> str | None:
    given = {name: value for name, value in inputs.items() if value is not None}
    if complaints := plan.target.input_complaints(plan.inputs | given):
        raise Unacceptable([Problem(("inputs", name), message) for name, message in complaints.items()])
    encoded = jsontext.dumps(given)
    if len(encoded) > INLINE_BYTES:
        raise Unacceptable([Problem(("inputs",), f"inputs may come to at most {INLINE_BYTES // 1024} KB")])
    return encoded.decode() if given else None


def _consume_one_shot(connection: Connection, state: AutomationState, fire: Fire, caller: Caller) -> None:
    """The run takes the id that the scheduler would give it, so that a race between the two makes one."""
    schedule = state.trigger.schedule
    slot = schedule.calendar.after(0) if schedule and schedule.at else None
    if slot is not None and state.status == "completed":
        raise Conflict(f"{state.plan.name!r} was to run once, and is completed.")
    if slot is not None and state.status in LISTENING:
        fire.id, fire.slot = ids.for_slot(state.plan.id, slot), slot
        lifecycle.move(connection, [state], "complete", caller.name, fire.at)


def _admit(connection: Connection, caller: Caller, plan: Plan, roots: FireRoots, rules: Rules) -> Started:
    fire = roots.fire
    arrivals = [decide(fire, fire.encode(), plan, roots, fire.at)]
    spending.screen(connection, arrivals, rules.ai, fire.at)
    return _outcome(connection, caller, plan, fire, admission.admit(connection, arrivals, fire.at))


def _outcome(
    connection: Connection, caller: Caller, plan: Plan, fire: Fire, admitted: list[Admitted]
) -> Started:
    if not admitted:
        raise Conflict(f"{plan.name!r} was to run once, and has as run {fire.id}.", run_id=fire.id)
    run = admitted[0]
    if run.reason in ("overlap", "queue_full"):
        home = select(definitions.c.project).join(runs, runs.c.definition_id == definitions.c.id)
        if not caller.may_read(connection.scalar(home.where(runs.c.id == run.blocked_by)) or ""):
            raise Conflict(f"A run of {plan.workflow_name!r} in another project is in the way.")
        raise Conflict(run.detail or "", run_id=run.blocked_by)
    return {"run_id": run.arrival.fire.id, "status": run.status, "reason": run.reason, "detail": run.detail}
