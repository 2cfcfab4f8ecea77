"""Agents, and what models have been asked."""

from typing import Annotated

from firelane_api.operations import ai_usage, library, starting
from firelane_api.operations.ai_usage import Usage
from firelane_api.operations.library import Version, WorkflowDetails, WorkflowSummary
from firelane_api.operations.paging import Page
from firelane_api.operations.starting import RunAgent, Started
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for

router = router_for("agents")


@router.get("/agents")
async def list_agents(
    context: TheContext, caller: TheCaller, window: TheWindow, project: str | None = None
) -> Page[WorkflowSummary]:
    return await library.workflows(context, caller, window, project, "agent")


@router.get("/agents/{name}")
async def get_agent(context: TheContext, caller: TheCaller, name: str) -> WorkflowDetails:
    return await library.workflow(context, caller, name, "agent")


@router.get("/agents/{name}/versions")
async def list_agent_versions(
    context: TheContext, caller: TheCaller, window: TheWindow, name: str
) -> Page[Version]:
    return await library.versions_of(context, caller, "agent", name, window)


@router.post("/agents/{name}/run")
async def run_agent(
    context: TheContext, caller: TheCaller, name: str, request: Annotated[RunAgent, body(RunAgent)]
) -> Started:
    """A refusal for overlap is a 409 and records nothing."""
    return await starting.run_agent(context, caller, name, request)


@router.get("/ai/usage")
async def get_ai_usage(context: TheContext, caller: TheCaller) -> Usage:
    """Where the organization stands against its daily limit and monthly budget, and the latest days."""
    return await ai_usage.usage(context, caller)
