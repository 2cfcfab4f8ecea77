"""The list of tables, and one table's records."""

from typing import Any

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.errors import Unacceptable
from firelane_api.operations.paging import Window
from firelane_api.operations.tables import exporting, finding, listing, rebuilds
from firelane_api.operations.tables.querying import Query

router = pages()


@router.get("/tables")
async def tables(visit: TheVisit) -> Response:
    return await visit.show(
        "tables/list.html", page=await finding.listed(visit.context, visit.caller, visit.window)
    )


@router.get("/tables/{name}")
async def grid(
    visit: TheVisit, name: str, search: str | None = None, sort: str | None = None, filter: str | None = None
) -> Response:
    context, caller = visit.context, visit.caller
    query = Query([filter] if filter else [], search, sort or "-created_at")
    shown: dict[str, Any] = {
        "table": await finding.shown(context, caller, name),
        "latest": (await rebuilds.listed(context, caller, name, Window(1)))["items"],
        "query": query,
    }
    try:
        page = await listing.listed(context, caller, name, visit.window, query)
    except Unacceptable as refused:
        return await visit.show("tables/grid.html", refused=refused, page=None, **shown)
    return await visit.show("tables/grid.html", page=page, **shown)


@router.get("/tables/{name}/export")
async def export(visit: TheVisit, name: str) -> Response:
    return await exporting.export(visit.context, visit.caller, name)
