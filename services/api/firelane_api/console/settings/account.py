"""One's own password and API tokens."""

from fastapi import Response

from firelane_api.console.routing import pages
from firelane_api.console.settings.filling import CORRECTABLE
from firelane_api.console.visits import TheVisit, Visit
from firelane_api.errors import Refused, unacceptable
from firelane_api.operations.forms import parsed
from firelane_api.operations.paging import Window
from firelane_api.operations.people import directory, passwords, sessions, tokens
from firelane_api.operations.people.sessions import PasswordChange
from firelane_api.operations.people.tokens import NewToken

router = pages()


@router.get("/account")
async def account(visit: TheVisit) -> Response:
    return await _page(visit)


@router.post("/account/password")
async def change_password(visit: TheVisit) -> Response:
    try:
        change = parsed(PasswordChange, {name: visit.text(name) for name in ("current", "password")})
        if visit.text("again") != change.password:
            raise unacceptable("again", "the two passwords differ")
        await sessions.change_password(visit.context, visit.caller, change)
    except CORRECTABLE as refused:
        return await _page(visit, refused)
    return visit.redirect("/account", "Your password is changed, and your other sessions have ended.")


@router.post("/account/tokens")
async def create_token(visit: TheVisit) -> Response:
    typed = {"name": visit.text("name").strip(), "expires_in": visit.text("expires_in") or None}
    try:
        minted = await tokens.create(visit.context, visit.caller, parsed(NewToken, typed))
    except CORRECTABLE as refused:
        return await _page(visit, refused)
    url = visit.context.parts.settings.public_url
    return await visit.show("settings/token.html", minted=minted, url=url)


@router.post("/account/tokens/{name}/revoke")
async def revoke_token(visit: TheVisit, name: str) -> Response:
    await tokens.revoke(visit.context, visit.caller, name, visit.text("person") or None)
    return visit.back(f"{name} is revoked.")


async def _page(visit: Visit, refused: Refused | None = None) -> Response:
    return await visit.show(
        "settings/account.html",
        refused=refused,
        one=await directory.me(visit.context, visit.caller),
        tokens=(await tokens.listed(visit.context, visit.caller, Window()))["items"],
        shortest=passwords.SHORTEST,
    )
