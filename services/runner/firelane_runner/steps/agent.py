"""In an agent's own run, holds its conversation. Anywhere else, hands it work and waits for the answer."""

import contextlib
from functools import partial
from typing import Any

from sqlalchemy import Connection

from firelane_contracts.definitions import connections
from firelane_contracts.definitions.agents import Agent, McpServer
from firelane_contracts.fields.views import View
from firelane_platform.outage import Unavailable
from firelane_runner.agents import briefing, calling, handing, mailing, mcp_tools, recording
from firelane_runner.agents.abilities import Ability, within_reach
from firelane_runner.agents.conversation import Conversation, Terms
from firelane_runner.steps.call import Call


async def perform(call: Call) -> dict[str, Any]:
    step, agent = call.step.agent, call.run.plan.agent
    assert step is not None
    if agent is None:
        call.hides_secrets = True
        task = briefing.task(step.task, await call.tools.store.read(_record_for, call, step.name), call)
        inputs = call.run.masked({**call.scope.value(step.inputs), "task": task})
        run, output = await handing.hand_over(call, "agent", step.name, inputs)
        return {**output, "run": run}
    # A secret, a mailbox or a rule that was saved a moment ago may still be on its way here.
    with contextlib.suppress(Unavailable):
        await call.tools.parts.definitions.catch_up()
    abilities, secrets = await call.tools.store.read(_equipment, call, agent)
    # All of them from the start, since one may turn up anywhere: in a record, or in another's answer.
    for secret in filter(None, (call.tools.secret(name, call.run.plan.project) for name in secrets)):
        call.conceal(secret)
    terms = Terms(agent.instructions, agent.model, agent.max_answer_tokens, agent.max_turns, agent.max_tokens)
    record = await call.tools.store.read(briefing.record_for, call, agent.tables)
    return await Conversation(call, terms, abilities).hold(partial(briefing.task, step.task, record))


def _record_for(connection: Connection, call: Call, name: str) -> View | None:
    plan = handing.plan_of(connection, call, "agent", name)
    return briefing.record_for(connection, call, plan.agent.tables if plan and plan.agent else ())


def _equipment(connection: Connection, call: Call, agent: Agent) -> tuple[list[Ability[Any]], list[str]]:
    """Its tools, and the names of the secrets behind them."""
    kinds = (recording, mailing, calling, mcp_tools, handing)
    servers = within_reach(connection, call, McpServer, agent.mcp_servers).values()
    linked = within_reach(connection, call, connections.Connection, agent.connections).values()
    uses = (use for one in (agent, *servers, *linked) for use in one.uses())
    abilities = [ability for kind in kinds for ability in kind.abilities(connection, call, agent)]
    return abilities, [use.name for use in uses if use.kind == "secret"]
