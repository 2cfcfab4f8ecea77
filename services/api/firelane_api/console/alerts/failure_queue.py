"""The failure queue."""

from fastapi import Response

from firelane_api.console.alerts.reading import for_page
from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.operations import failure_queue
from firelane_api.operations.failure_queue import Action, Status

router = pages()


@router.get("/failures")
async def listing(visit: TheVisit, status: Status = "open", automation: str | None = None) -> Response:
    page = await failure_queue.listed(visit.context, visit.caller, visit.window, status, automation)
    items = list(map(for_page, page["items"]))
    return await visit.show(
        "alerts/failures.html", page=page, items=items, status=status, automation=automation
    )


@router.post("/failures/{id}/{action}")
async def handle(visit: TheVisit, id: str, action: Action) -> Response:
    failure = await failure_queue.handle(visit.context, visit.caller, id, action)
    return visit.back(f"{failure['status'].capitalize()}: {failure['title']}")
