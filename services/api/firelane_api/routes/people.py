"""People, groups and API tokens."""

from typing import Annotated

from fastapi import Response

from firelane_api.operations.paging import Page
from firelane_api.operations.people import directory, groups, invitations, sessions, tokens
from firelane_api.operations.people.directory import Me, Person, PersonChange
from firelane_api.operations.people.groups import Group, Membership
from firelane_api.operations.people.invitations import Invitation, Issued
from firelane_api.operations.people.sessions import PasswordChange
from firelane_api.operations.people.tokens import MintedToken, NewToken, Token
from firelane_api.web import cookies
from firelane_api.web.arguments import TheCaller, TheContext, TheWindow, body
from firelane_api.web.routing import router_for
from firelane_contracts.model import Name

router = router_for("people")


@router.get("/me")
async def get_me(context: TheContext, caller: TheCaller) -> Me:
    return await directory.me(context, caller)


@router.put("/me/password", status_code=204)
async def change_password(
    context: TheContext, caller: TheCaller, change: Annotated[PasswordChange, body(PasswordChange)]
) -> Response:
    """Only in a session. The person's other sessions end."""
    await sessions.change_password(context, caller, change)
    return Response(status_code=204)


@router.delete("/session", status_code=204)
async def sign_out(context: TheContext, caller: TheCaller) -> Response:
    await sessions.sign_out(context, caller)
    response = Response(status_code=204)
    cookies.clear_session(response, context.parts.settings)
    return response


@router.get("/people")
async def list_people(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[Person]:
    return await directory.listed(context, caller, window)


@router.post("/people")
async def invite_person(
    context: TheContext, caller: TheCaller, invitation: Annotated[Invitation, body(Invitation)]
) -> Issued:
    """A token only makes the account. The link comes from the console, or `firelane people link`."""
    return await invitations.invite(context, caller, invitation)


@router.patch("/people/{name}")
async def change_person(
    context: TheContext, caller: TheCaller, name: str, wanted: Annotated[PersonChange, body(PersonChange)]
) -> Person:
    return await directory.change(context, caller, name, wanted)


@router.post("/people/{name}/reset")
async def reset_password(context: TheContext, caller: TheCaller, name: str) -> Issued:
    """The link is mailed. Only a session is also shown it."""
    return await invitations.reset(context, caller, name)


@router.get("/groups")
async def list_groups(context: TheContext, caller: TheCaller, window: TheWindow) -> Page[Group]:
    return await groups.listed(context, caller, window)


@router.put("/groups/{name}")
async def put_group(
    context: TheContext, caller: TheCaller, name: Name, membership: Annotated[Membership, body(Membership)]
) -> Group:
    return await groups.put(context, caller, name, membership)


@router.delete("/groups/{name}")
async def delete_group(context: TheContext, caller: TheCaller, name: str) -> Group:
    return await groups.remove(context, caller, name)


@router.get("/tokens")
async def list_tokens(
    context: TheContext, caller: TheCaller, window: TheWindow, person: str | None = None
) -> Page[Token]:
    """One's own. An admin may name another person."""
    return await tokens.listed(context, caller, window, person)


@router.post("/tokens")
async def create_token(
    context: TheContext, caller: TheCaller, new: Annotated[NewToken, body(NewToken)]
) -> MintedToken:
    return await tokens.create(context, caller, new)


@router.delete("/tokens/{name}")
async def revoke_token(context: TheContext, caller: TheCaller, name: str, person: str | None = None) -> Token:
    return await tokens.revoke(context, caller, name, person)
