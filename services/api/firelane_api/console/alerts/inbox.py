"""A person's notifications, and the approvals that wait for them."""

from fastapi import Response

from firelane_api.console.alerts.reading import for_page, path_of
from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.operations import approvals, inbox
from firelane_api.operations.paging import Window

router = pages()

_APPROVALS_SHOWN = 10


@router.get("/inbox")
async def listing(visit: TheVisit, read: bool | None = None, approvals_from: str | None = None) -> Response:
    context, caller = visit.context, visit.caller
    page = await inbox.listed(context, caller, visit.window, inbox.Filters(read=read))
    waiting = await approvals.waiting(context, caller, Window(_APPROVALS_SHOWN, approvals_from))
    items = list(map(for_page, page["items"]))
    return await visit.show("alerts/inbox.html", page=page, items=items, waiting=waiting, read=read)


@router.post("/inbox/read")
async def mark_all_read(visit: TheVisit) -> Response:
    await inbox.mark_all_read(visit.context, visit.caller)
    return visit.redirect("/inbox", "Everything is marked as read.")


@router.post("/inbox/{id}/read")
async def mark_read(visit: TheVisit, id: str) -> Response:
    await inbox.mark_read(visit.context, visit.caller, id)
    return visit.back()


@router.post("/inbox/{id}/open")
async def open_one(visit: TheVisit, id: str) -> Response:
    return visit.redirect(path_of(await inbox.mark_read(visit.context, visit.caller, id)) or "/inbox")
