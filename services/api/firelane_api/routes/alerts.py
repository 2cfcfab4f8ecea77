"""The inbox and the failure queue."""

from firelane_api.operations import failure_queue, inbox
from firelane_api.operations.failure_queue import Failure, Status
from firelane_api.operations.inbox import Inbox, Marked, Notification
from firelane_api.operations.paging import Page
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow
from firelane_api.web.routing import router_for
from firelane_contracts.alerts import AlertKind

router = router_for("alerts")


@router.get("/notifications")
async def list_notifications(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    kind: AlertKind | None = None,
    automation: str | None = None,
    read: bool | None = None,
) -> Inbox:
    """The caller's own: unread first, then newest. `unread` counts the whole inbox, whatever the filters."""
    return await inbox.listed(context, caller, window, inbox.Filters(kind, automation, read))


@router.post("/notifications/read")
async def read_all_notifications(context: TheContext, caller: TheCaller) -> Marked:
    return await inbox.mark_all_read(context, caller)


@router.post("/notifications/{id}/read")
async def read_notification(context: TheContext, caller: TheCaller, id: str) -> Notification:
    return await inbox.mark_read(context, caller, id)


@router.get("/failures")
async def list_failures(
    context: TheContext,
    caller: TheCaller,
    window: TheWindow,
    status: Status = "open",
    automation: str | None = None,
) -> Page[Failure]:
    """Newest first. An item stays open after a recovery, since its failed runs may need a replay."""
    return await failure_queue.listed(context, caller, window, status, automation)


@router.post("/failures/{id}/acknowledge")
async def acknowledge_failure(context: TheContext, caller: TheCaller, id: str) -> Failure:
    """Somebody is seeing to it."""
    return await failure_queue.handle(context, caller, id, "acknowledge")


@router.post("/failures/{id}/abandon")
async def abandon_failure(context: TheContext, caller: TheCaller, id: str) -> Failure:
    """Nobody will see to it, so mail that the daily cap held back is not sent."""
    return await failure_queue.handle(context, caller, id, "abandon")
