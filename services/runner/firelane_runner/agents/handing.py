"""Handing work to a run of an agent or a workflow, and waiting for it without holding a worker."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from sqlalchemy import Connection, Row, select

from firelane_contracts import ids, jsontext, progress
from firelane_contracts.admission import Verdict, decide
from firelane_contracts.definitions.agents import Agent
from firelane_contracts.events import INLINE_BYTES, Fire
from firelane_contracts.model import Model
from firelane_contracts.plans import Plan
from firelane_contracts.roots import FireRoots
from firelane_runner.agents import mail_policy
from firelane_runner.agents.abilities import Ability, must_be_approved, must_have
from firelane_runner.agents.conversation import halt
from firelane_runner.steps.call import Call, StepFailed, Suspend
from firelane_store import admission, endings, handovers, spending, step_records
from firelane_store.plans import CURRENT
from firelane_store.schema.definitions import definitions, versions
from firelane_store.schema.runs import runs

Target = Literal["agent", "workflow"]
Child = Row[*tuple[Any, ...]]

_PATIENCE_SECONDS = 86400
_GIVEN_UP = Verdict("cancelled", "caller_ended", "The run that handed it the work stopped waiting.")


class AskAgent(Model):
    """Hand a task to one of these agents, and get its answer:"""

    agent: str
    task: str


class RunWorkflow(Model):
    """Run one of these workflows, and get the output of its last step:"""

    workflow: str
    inputs: dict[str, Any] = {}


def abilities(connection: Connection, call: Call, agent: Agent) -> Iterator[Ability[Any]]:
    def approved(kind: Target, names: list[str]) -> Iterator[Plan]:
        return filter(None, (plan_of(connection, call, kind, n) for n in names if agent.approves(kind, n)))

    agents = {plan.name: plan.agent and plan.agent.description for plan in approved("agent", agent.agents)}
    yield Ability("ask_agent", AskAgent, partial(_ask, agent), agents)
    workflows = {
        plan.name: plan.target.model_dump(include={"description", "inputs"}, exclude_none=True)
        for plan in approved("workflow", agent.workflows)
    }
    yield Ability("run_workflow", RunWorkflow, partial(_run, agent), workflows)


async def _ask(agent: Agent, part: Call, wanted: AskAgent) -> Any:
    must_have(agent.agents, "agent", wanted.agent)
    must_be_approved(agent, "agent", wanted.agent)
    run, output = await hand_over(part, "agent", wanted.agent, {"task": wanted.task}, begun=True)
    return {"run": run, "answer": output["answer"]}


async def _run(agent: Agent, part: Call, wanted: RunWorkflow) -> Any:
    must_have(agent.workflows, "workflow", wanted.workflow)
    must_be_approved(agent, "workflow", wanted.workflow)
    run, output = await hand_over(part, "workflow", wanted.workflow, wanted.inputs, begun=True)
    return {"run": run, "output": output}


async def hand_over(
    call: Call, kind: Target, name: str, inputs: dict[str, Any], begun: bool = False
) -> tuple[str, Any]:
    """The id of the other run, and the output of its last step as its history shows it."""
    store, run = call.tools.store, call.run
    child = await store.write(_begun, call, kind, name, inputs)
    if (line := f"Handed to the {kind} {name} as run {child.id}.") not in call.record.get("log", ()):
        call.log(line)
    deadline, now = child.accepted_at + call.timeout(_PATIENCE_SECONDS), time.time()
    if child.ended_at is None and now < deadline:
        run.note(call.path, call.record)
        raise Suspend(deadline, along=partial(_wake_if_ended, run.seq, child.id))
    if child.ended_at is None:
        await store.write(endings.stop, {child.seq: _GIVEN_UP}, now)
    taken = await store.read(_steps, child.seq)
    run.spent += (child.ended_at or now) - child.accepted_at
    if _had_effect(taken):
        call.record["effect"] = True
    if child.status == "succeeded":
        return child.id, next(one.get("output") for one in taken[::-1] if one["status"] == "succeeded")
    if child.reason in spending.REASONS:
        halt(call, Verdict("skipped", child.reason, child.detail), begun or child.status != "skipped")
    raise _failure(child, f"The {kind} {name}'s run {child.id}")


def _failure(child: Child, subject: str) -> StepFailed:
    if child.ended_at is None:
        return StepFailed(f"{subject} did not end in time, and was cancelled")
    why = child.error or child.detail
    message = f"{subject} ended as {child.status}{f': {why}' if why else ''}"
    return StepFailed(message, reason="ai_provider" if child.reason == "ai_provider" else None)


def _child(connection: Connection, id: str) -> Child | None:
    return connection.execute(select(runs).where(runs.c.id == id)).first()


def _begun(connection: Connection, call: Call, kind: Target, name: str, inputs: dict[str, Any]) -> Child:
    id, now = _id_of(call.key), time.time()
    if child := _child(connection, id):
        return child
    if (plan := plan_of(connection, call, kind, name)) is None:
        raise StepFailed(f"The project {call.run.plan.project!r} has no {kind} named {name!r}")
    fire, rules = _fire(call, plan, id, inputs, now), call.tools.catalog.rules
    if earlier := _left_half_done(connection, call, plan):
        fire.rerun_of, fire.from_failed_step = earlier, True
    arrivals = [decide(fire, fire.encode(), plan, FireRoots(fire, b"", None, plan.inputs), now)]
    spending.screen(connection, arrivals, rules.ai, now)
    for admitted in admission.admit(connection, arrivals, now):
        if admitted.status == "queued":
            handovers.tie(connection, call.run.seq, admitted.seq)
    if (child := _child(connection, id)) is None:
        raise StepFailed(f"Run {id}, which was handed the work, has left the history")
    return child


def _id_of(key: str) -> str:
    return ids.derived(key, "handover")


def _left_half_done(connection: Connection, call: Call, plan: Plan) -> str | None:
    """The run that had this work in the attempt that is being carried on, if its effects must not repeat."""
    fire = call.run.fire
    if not (fire.from_failed_step and fire.rerun_of):
        return None
    child = _child(connection, _id_of(call.key_in(fire.rerun_of)))
    if child is None or child.definition_id != plan.id:
        return None
    return child.id if _had_effect(_steps(connection, child.seq)) else None


def _had_effect(taken: list[progress.StepRecord]) -> bool:
    return any("effect" in record for record in taken)


def _fire(call: Call, plan: Plan, id: str, inputs: dict[str, Any], now: float) -> Fire:
    if complaints := plan.target.input_complaints(inputs):
        raise StepFailed("; ".join(complaints.values()))
    encoded = jsontext.dumps({name: value for name, value in inputs.items() if value is not None})
    if len(encoded) > INLINE_BYTES:
        raise StepFailed(f"The task and the inputs may come to at most {INLINE_BYTES // 1024} KB")
    parent, bounds = call.run.fire, " ".join(mail_policy.bounds(call.run))
    return Fire(
        id=id,
        definition=plan.id,
        definition_version=plan.version,
        name=plan.name,
        trigger="manual",
        at=now,
        inputs=encoded.decode(),
        origin={"parent_run": parent.id, **({mail_policy.ORIGIN: bounds} if bounds else {})},
        depth=(parent.depth or 0) + 1,
        traceparent=parent.traceparent,
    )


def plan_of(connection: Connection, call: Call, kind: Target, name: str) -> Plan | None:
    row = connection.execute(
        select(definitions.c.project, versions.c.content)
        .join(versions, CURRENT)
        .where(definitions.c.kind == kind, definitions.c.name == name, definitions.c.trashed_at.is_(None))
    ).first()
    usable = row and (row.project == call.run.plan.project or call.tools.catalog.is_shared(row.project))
    return Plan.decode(row.content) if row and usable else None


def _steps(connection: Connection, seq: int) -> list[progress.StepRecord]:
    records = step_records.top_level(connection, [seq]).get(seq, {})
    return [progress.read(records[path]) for path in sorted(records, key=int)]


def _wake_if_ended(parent: int, id: str, connection: Connection) -> None:
    child = _child(connection, id)
    if child is None or child.ended_at is not None:
        handovers.wake(connection, [parent], time.time())
