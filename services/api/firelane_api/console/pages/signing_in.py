"""Signing in and out, and the one-time links that set a password."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, Unacceptable, unacceptable
from firelane_api.forgery import local
from firelane_api.operations.forms import parsed
from firelane_api.operations.people import links, oidc, passwords, sessions
from firelane_api.operations.people.links import Acceptance
from firelane_api.operations.people.sessions import Credentials, Session
from firelane_api.web import cookies

router = pages(public=True)


@router.get("/sign-in")
async def sign_in_form(visit: TheVisit) -> Response:
    return await _form(visit)


@router.post("/sign-in")
async def sign_in(visit: TheVisit) -> Response:
    visitor = cookies.visitor(visit.request, visit.context.parts.settings)
    try:
        given = parsed(Credentials, {name: visit.text(name) for name in ("email", "password")})
        session = await sessions.sign_in(visit.context, visitor, given)
    except Refused as refused:
        return await _form(visit, refused)
    return _signed_in(visit, session, visit.text("next"))


@router.get("/setup/{token}")
@router.get("/invitations/{token}")
async def link_form(visit: TheVisit, token: str) -> Response:
    return await _link_form(visit, token)


@router.post("/setup/{token}")
@router.post("/invitations/{token}")
async def accept_link(visit: TheVisit, token: str) -> Response:
    try:
        given = parsed(Acceptance, {"password": visit.text("password"), "email": visit.text("email") or None})
        if visit.text("again") != visit.text("password"):
            raise unacceptable("again", "the two passwords differ")
        session = await links.accept(visit.context, token, given)
    except Unacceptable as refused:
        return await _link_form(visit, token, refused)
    return _signed_in(visit, session, "/automations")


async def _form(visit: Visit, refused: Refused | None = None) -> Response:
    query = visit.request.query_params
    return await visit.show(
        "sign_in.html",
        refused=refused,
        next=local(visit.text("next") or query.get("next")),
        has_oidc=bool(visit.context.parts.settings.oidc_issuer),
        oidc_failure=oidc.FAILURES.get(query.get("oidc", "")),
        awaits_setup=await visit.context.store.read(links.awaits_setup),
    )


async def _link_form(visit: Visit, token: str, refused: Refused | None = None) -> Response:
    link = await links.read(visit.context, token)
    return await visit.show("choose_password.html", refused=refused, link=link, shortest=passwords.SHORTEST)


def _signed_in(visit: Visit, session: Session, to: str) -> Response:
    response = visit.redirect(to)
    cookies.keep_session(response, visit.context.parts.settings, session)
    return response
