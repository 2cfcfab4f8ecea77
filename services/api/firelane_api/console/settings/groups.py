"""Groups of people."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, every, listed_in
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import NotFound, Refused, unacceptable
from firelane_api.operations.forms import parsed
from firelane_api.operations.people import groups
from firelane_api.operations.people.groups import Membership
from firelane_contracts.model import Name

router = pages()


class _Named(Membership):
    name: Name


@router.get("/settings/groups")
async def listing(visit: TheVisit) -> Response:
    return await _listing(visit)


@router.post("/settings/groups")
async def add(visit: TheVisit) -> Response:
    name = visit.text("name").strip()
    try:
        if name in await every(visit, groups.listed):
            raise unacceptable("name", "there is a group of this name")
        return await _save(visit, name)
    except CORRECTABLE as refused:
        return await _listing(visit, refused)


@router.get("/settings/groups/{name}")
async def group(visit: TheVisit, name: str) -> Response:
    return await _group(visit, name)


@router.post("/settings/groups/{name}")
async def change(visit: TheVisit, name: str) -> Response:
    try:
        return await _save(visit, name)
    except CORRECTABLE as refused:
        return await _group(visit, name, refused)


@router.post("/settings/groups/{name}/delete")
async def delete(visit: TheVisit, name: str) -> Response:
    await groups.remove(visit.context, visit.caller, name)
    return visit.redirect("/settings/groups", f"{name} is deleted.")


async def _save(visit: Visit, name: str) -> Response:
    typed = parsed(_Named, {"name": name, "members": listed_in(visit.text("members"))})
    await groups.put(visit.context, visit.caller, name, typed)
    return visit.redirect("/settings/groups", f"{name} is saved.")


async def _listing(visit: Visit, refused: Refused | None = None) -> Response:
    visit.caller.must_be_admin("manage groups")
    page = await groups.listed(visit.context, visit.caller, visit.window)
    return await visit.show("settings/groups.html", refused=refused, page=page)


async def _group(visit: Visit, name: str, refused: Refused | None = None) -> Response:
    visit.caller.must_be_admin("manage groups")
    if (one := (await every(visit, groups.listed)).get(name)) is None:
        raise NotFound("group", name)
    return await visit.show("settings/group.html", refused=refused, one=one)
