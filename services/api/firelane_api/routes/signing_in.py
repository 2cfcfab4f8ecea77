"""The ways into a session. None of them takes an API token."""

from typing import Annotated

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from firelane_api.context import Context
from firelane_api.operations.people import links, oidc, sessions
from firelane_api.operations.people.links import Acceptance, Link
from firelane_api.operations.people.sessions import Credentials, Session
from firelane_api.web import cookies
from firelane_api.web.arguments import TheContext, body
from firelane_api.web.routing import router_for

router = router_for("signing in", public=True)

_ATTEMPT_COOKIE = "firelane_oidc"


@router.post("/session", status_code=204)
async def sign_in(
    request: Request, context: TheContext, given: Annotated[Credentials, body(Credentials)]
) -> Response:
    """Sets the session's cookie. `GET /me` gives its CSRF token."""
    visitor = cookies.visitor(request, context.parts.settings)
    return _signed_in(context, await sessions.sign_in(context, visitor, given))


@router.get("/links/{token}")
async def read_link(context: TheContext, token: str) -> Link:
    """Whose setup, invitation or reset link this is."""
    return await links.read(context, token)


@router.post("/links/{token}", status_code=204)
async def accept_link(
    request: Request, context: TheContext, token: str, given: Annotated[Acceptance, body(Acceptance)]
) -> Response:
    """Sets the password, uses the link up, and signs in."""
    cookies.visitor(request, context.parts.settings)
    return _signed_in(context, await links.accept(context, token, given))


@router.get("/oidc/start", status_code=303, response_class=RedirectResponse)
async def start_oidc(context: TheContext, next: str = "/") -> Response:
    """Sends a browser to the identity provider."""
    try:
        url, kept = await oidc.start(context, next)
    except oidc.Failed as failure:
        return _turned_away(failure)
    response = RedirectResponse(url, 303)
    cookies.keep(response, context.parts.settings, _ATTEMPT_COOKIE, kept, oidc.ATTEMPT_SECONDS)
    return response


@router.get("/oidc/callback", status_code=303, response_class=RedirectResponse)
async def finish_oidc(request: Request, context: TheContext, state: str = "", code: str = "") -> Response:
    """The redirect URI to register with the provider."""
    try:
        session, next = await oidc.finish(context, request.cookies.get(_ATTEMPT_COOKIE, ""), state, code)
    except oidc.Failed as failure:
        return _turned_away(failure)
    response = RedirectResponse(next, 303)
    cookies.keep_session(response, context.parts.settings, session)
    cookies.keep(response, context.parts.settings, _ATTEMPT_COOKIE, "", 0)
    return response


def _turned_away(failure: oidc.Failed) -> Response:
    return RedirectResponse(f"/sign-in?oidc={failure}", 303)


def _signed_in(context: Context, session: Session) -> Response:
    response = Response(status_code=204)
    cookies.keep_session(response, context.parts.settings, session)
    return response
