"""Connections, and authorizing one."""

from urllib.parse import urlsplit

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.errors import Conflict
from firelane_api.operations import authorizing, connections
from firelane_api.operations.forms import parsed
from firelane_api.operations.paging import MOST_ITEMS, Window

router = pages()


@router.get("/connections")
async def listed(visit: TheVisit) -> Response:
    page = await connections.listed(visit.context, visit.caller, visit.window)
    apps = await connections.listed_apps(visit.context, visit.caller, Window(MOST_ITEMS))
    return await visit.show("connections.html", page=page, apps=apps["items"])


@router.get("/connections/{name}/authorize")
async def authorize(visit: TheVisit, name: str) -> Response:
    """No redirect: any member chooses where this leads, and could send an admin the link."""
    try:
        begun = await authorizing.begin(visit.context, visit.caller, name)
    except Conflict as refused:
        return visit.redirect("/connections", refused.detail, "bad")
    return await visit.show("authorize.html", name=name, host=urlsplit(begun["url"]).netloc, **begun)


@router.get(authorizing.CALLBACK)
async def returned(visit: TheVisit, state: str = "", code: str = "") -> Response:
    if not code:
        return visit.redirect("/connections", "The app did not give access, so nothing has changed.", "warn")
    try:
        answer = parsed(authorizing.Returned, {"state": state, "code": code})
        done = await authorizing.finish(visit.context, visit.caller, answer)
    except Conflict as refused:
        return visit.redirect("/connections", refused.detail, "bad")
    return visit.redirect("/connections", f"Authorized {done['name']}.")
