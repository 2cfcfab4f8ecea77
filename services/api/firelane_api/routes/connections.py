"""Connections and apps."""

from typing import Annotated

from firelane_api.operations import authorizing, connections
from firelane_api.operations.authorizing import Authorized, Begun, Returned
from firelane_api.operations.connections import AppView, ConnectionView
from firelane_api.operations.paging import Page
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for

router = router_for("connections")


@router.get("/connections")
async def list_connections(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[ConnectionView]:
    """Each with its state: ready, incomplete, or in need of authorizing again."""
    return await connections.listed(context, caller, window)


@router.get("/apps")
async def list_apps(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[AppView]:
    """Those that come with Firelane and a team's own, with their actions and arguments."""
    return await connections.listed_apps(context, caller, window)


@router.post("/connections/{name}/authorize")
async def begin_authorizing(context: TheContext, caller: TheCaller, name: str) -> Begun:
    """The app's page on which the caller agrees. It sends the browser back to the console."""
    return await authorizing.begin(context, caller, name)


@router.post("/connections/callback")
async def finish_authorizing(
    context: TheContext, caller: TheCaller, returned: Annotated[Returned, body(Returned)]
) -> Authorized:
    """Trade the code for a refresh token, and store that. The console does this by itself."""
    return await authorizing.finish(context, caller, returned)
