"""The list of agents, and giving one a task."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Conflict, Refused, Unacceptable
from firelane_api.operations import library, starting
from firelane_api.operations.starting import RunAgent

router = pages()


@router.get("/agents")
async def listing(visit: TheVisit, project: str | None = None) -> Response:
    page = await library.workflows(visit.context, visit.caller, visit.window, project, "agent")
    return await visit.show("agents.html", page=page, rules=visit.context.catalog.rules)


@router.get("/agents/{name}")
async def agent(visit: TheVisit, name: str) -> Response:
    return await _page(visit, name)


@router.post("/agents/{name}/run")
async def run(visit: TheVisit, name: str) -> Response:
    try:
        started = await starting.run_agent(
            visit.context, visit.caller, name, RunAgent(task=visit.text("inputs.task"))
        )
    except (Conflict, Unacceptable) as refused:
        return await _page(visit, name, refused)
    return visit.redirect(f"/runs/{started['run_id']}")


async def _page(visit: Visit, name: str, refused: Refused | None = None) -> Response:
    one = await library.workflow(visit.context, visit.caller, name, "agent")
    may_run = visit.caller.may_run(one["project"], visit.context.catalog.rules)
    return await visit.show("agent.html", refused=refused, one=one, may_run=may_run)
