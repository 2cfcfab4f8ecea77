"""The list of workflows, and each one's page."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.operations import history, library
from firelane_api.operations.paging import Window

router = pages()


@router.get("/workflows")
async def listing(visit: TheVisit, project: str | None = None) -> Response:
    page = await library.workflows(visit.context, visit.caller, visit.window, project)
    return await visit.show("workflows.html", page=page)


@router.get("/workflows/{name}")
async def workflow(visit: TheVisit, name: str) -> Response:
    context, caller = visit.context, visit.caller
    one = await library.workflow(context, caller, name)
    runs = await history.listed(context, caller, Window(10), history.Filters(workflow=name), with_steps=False)
    may_run = caller.may_run(one["project"], context.catalog.rules)
    return await visit.show("workflow.html", one=one, runs=runs, may_run=may_run)
