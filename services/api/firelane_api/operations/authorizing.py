"""Authorizing a connection in the browser: OAuth 2's authorization code grant, with PKCE (RFC 7636)."""

import asyncio
import base64
import hashlib
import time
from secrets import token_urlsafe
from urllib.parse import quote, urlencode

from pydantic import BaseModel, Field, ValidationError
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound, Refused
from firelane_api.operations import secrets
from firelane_contracts.definitions.connections import Client, Connection
from firelane_contracts.model import Model
from firelane_platform import oauth
from firelane_platform.egress.dialing import trusting
from firelane_platform.vault import WrongKey
from firelane_store import connections
from firelane_store.resources import Resource

CALLBACK = "/connections/callback"
_SECONDS = 15 * 60


class Begun(TypedDict):
    url: str
    """For the caller to open in a browser."""
    redirect_uri: str
    """What the OAuth client must have registered."""


class Returned(Model):
    """What the app sent the browser back with."""

    state: str = Field(max_length=4096)
    code: str = Field(min_length=1, max_length=8192)


class Authorized(TypedDict):
    name: str


class _State(BaseModel):
    """Sealed, it travels with the browser, so that any replica can finish what another began."""

    connection: str
    version: int
    person: str
    verifier: str
    until: float


async def begin(context: Context, caller: Caller, name: str) -> Begun:
    resource, client = await _client(context, caller, name)
    verifier, redirect_uri = token_urlsafe(48), _redirect_uri(context)
    state = _State(
        connection=name,
        version=resource.version,
        person=caller.id,
        verifier=verifier,
        until=time.time() + _SECONDS,
    )
    query = {
        **client.parameters,
        **({"scope": client.scope} if client.scope else {}),
        "response_type": "code",
        "client_id": client.client_id,
        "redirect_uri": redirect_uri,
        "state": context.parts.vault.seal(state.model_dump_json()),
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"="),
        "code_challenge_method": "S256",
    }
    return {
        "url": f"{client.authorize_url}?{urlencode(query, quote_via=quote)}",
        "redirect_uri": redirect_uri,
    }


async def finish(context: Context, caller: Caller, returned: Returned) -> Authorized:
    """Stores the refresh token in the secret that the connection names."""
    state = _opened(context, caller, returned.state)
    resource, client = await _client(context, caller, state.connection)
    if resource.version != state.version:
        raise Conflict(f"The connection {resource.name!r} has changed meanwhile. Authorize it again.")
    fields = client.identity(lambda name: _secret(context, name, resource.project))
    fields |= {"code": returned.code, "code_verifier": state.verifier, "redirect_uri": _redirect_uri(context)}
    try:
        tls = await asyncio.to_thread(trusting, None)
        token = await oauth.redeem(context.parts, client.token_url or "", fields, tls)
    except oauth.NoToken as error:
        raise Conflict(str(error)) from None
    new = secrets.NewSecret(value=token, project=resource.project)
    await secrets.put(context, caller, client.refresh_token or "", new)
    return {"name": resource.name}


async def _client(context: Context, caller: Caller, name: str) -> tuple[Resource[Connection], Client]:
    if (linked := await context.store.read(connections.find, name)) is None:
        raise NotFound("connection", name)
    caller.must_edit(linked.resource.project, "connection", name)
    try:
        client = linked.settled().oauth
    except ValueError as error:
        raise Conflict(f"The connection {name!r} cannot be used: {error}.") from None
    if not (client and client.in_browser):
        raise Conflict(
            f"To be authorized in a browser, {name!r} needs oauth with refresh_token and authorize_url."
        )
    # Now, rather than after the person has agreed.
    client.identity(lambda secret: _secret(context, secret, linked.resource.project))
    return linked.resource, client


def _opened(context: Context, caller: Caller, sealed: str) -> _State:
    try:
        state = _State.model_validate_json(context.parts.vault.open_once(sealed))
    except (WrongKey, ValidationError):
        state = None
    if state is None or state.person != caller.id or state.until < time.time():
        raise Refused("This authorization was not begun by you in the last 15 minutes. Begin it again.")
    return state


def _secret(context: Context, name: str, project: str) -> str:
    if (entry := context.catalog.secret(name, project)) is None:
        raise Conflict(f"Set the secret {name!r} first.")
    return context.parts.vault.open(entry.value).strip()


def _redirect_uri(context: Context) -> str:
    return context.parts.settings.public_url + CALLBACK
