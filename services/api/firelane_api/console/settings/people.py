"""People: inviting them, and what each may do."""

from urllib.parse import quote

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE, every
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import NotFound, Refused
from firelane_api.operations.forms import parsed
from firelane_api.operations.paging import Window
from firelane_api.operations.people import directory, invitations, tokens
from firelane_api.operations.people.directory import PersonChange
from firelane_api.operations.people.invitations import Invitation

router = pages()


@router.get("/settings/people")
async def listing(visit: TheVisit) -> Response:
    return await _listing(visit)


@router.post("/settings/people")
async def invite(visit: TheVisit) -> Response:
    typed = {"email": visit.text("email"), "role": visit.text("role"), "mail": bool(visit.text("mail"))}
    try:
        issued = await invitations.invite(visit.context, visit.caller, parsed(Invitation, typed))
    except CORRECTABLE as refused:
        return await _listing(visit, refused)
    return await visit.show("settings/link.html", issued=issued, what="Invitation")


@router.get("/settings/people/{name}")
async def person(visit: TheVisit, name: str) -> Response:
    return await _person(visit, name)


@router.post("/settings/people/{name}")
async def change(visit: TheVisit, name: str) -> Response:
    role = visit.text("role")
    # The page hides the grant for any other role, and a hidden box is still sent.
    typed = {"role": role, "may_investigate": role == "admin" and bool(visit.text("may_investigate"))}
    try:
        await directory.change(visit.context, visit.caller, name, parsed(PersonChange, typed))
    except CORRECTABLE as refused:
        return await _person(visit, name, refused)
    stepped_down = name == visit.caller.name and role != "admin"
    return visit.redirect("/account" if stepped_down else f"/settings/people/{quote(name)}", "Saved.")


@router.post("/settings/people/{name}/disable")
async def disable(visit: TheVisit, name: str) -> Response:
    await directory.change(visit.context, visit.caller, name, PersonChange(disabled=True))
    return visit.back(f"{name} is disabled.")


@router.post("/settings/people/{name}/enable")
async def enable(visit: TheVisit, name: str) -> Response:
    await directory.change(visit.context, visit.caller, name, PersonChange(disabled=False))
    return visit.back(f"{name} is enabled.")


@router.post("/settings/people/{name}/reset")
async def reset(visit: TheVisit, name: str) -> Response:
    issued = await invitations.reset(visit.context, visit.caller, name)
    return await visit.show("settings/link.html", issued=issued, what="Reset link")


async def _listing(visit: Visit, refused: Refused | None = None) -> Response:
    visit.caller.must_be_admin("manage people")
    page = await directory.listed(visit.context, visit.caller, visit.window)
    has_mail = bool(visit.context.parts.settings.smtp_url)
    return await visit.show("settings/people.html", refused=refused, page=page, has_mail=has_mail)


async def _person(visit: Visit, name: str, refused: Refused | None = None) -> Response:
    visit.caller.must_be_admin("manage people")
    if (one := (await every(visit, directory.listed)).get(name)) is None:
        raise NotFound("person", name)
    held = await tokens.listed(visit.context, visit.caller, Window(), name)
    return await visit.show("settings/person.html", refused=refused, one=one, tokens=held["items"])
