"""Where a visit starts and ends."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.visits import TheVisit
from firelane_api.operations.people import sessions
from firelane_api.web import cookies

router = pages()


@router.get("/")
async def home(visit: TheVisit) -> Response:
    return visit.redirect("/automations")


@router.post("/sign-out")
async def sign_out(visit: TheVisit) -> Response:
    await sessions.sign_out(visit.context, visit.caller)
    response = visit.redirect("/sign-in", "You are signed out.", "info")
    cookies.clear_session(response, visit.context.parts.settings)
    return response
