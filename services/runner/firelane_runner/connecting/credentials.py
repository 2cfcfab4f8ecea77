"""A connection in use: its credential, and what becomes known of it."""

import asyncio
import base64
from functools import partial

from firelane_contracts.credentials import header_value
from firelane_contracts.definitions.connections import Client
from firelane_platform.egress.dialing import trusting
from firelane_platform.oauth import GrantRefused, NoToken
from firelane_platform.outage import Unavailable, persist
from firelane_platform.vault import WrongKey
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import connections
from firelane_store.connections import Linked


class Unauthorized(StepFailed):
    """The connection has no credential that the app takes."""


class Session:
    def __init__(self, call: Call, linked: Linked) -> None:
        """Raises ValueError."""
        self.app = linked.app
        self.connection = linked.settled()
        self.concealed: set[str] = set()
        """The credential in each form that was sent."""
        self._call = call
        self._linked = linked
        self._token = ""

    async def header(self) -> dict[str, str]:
        """The one that signs a request in."""
        connection, sign_in = self.connection, self.app.sign_in
        if connection.oauth:
            token = self._token = self._conceal(await self._access_token(connection.oauth))
        else:
            token = self._secret(connection.secret or "")
        if sign_in.basic:
            pair = f"{connection.username or connection.account}:{token}".encode(errors="replace")
            return {"authorization": f"Basic {self._conceal(base64.b64encode(pair).decode())}"}
        return {sign_in.header.lower(): header_value(sign_in.header, sign_in.prefix, token)}

    def renews(self) -> bool:
        """Drops the access token that was just refused. False where there is no other to be had."""
        self._call.tools.access_tokens.reject(self._token)
        return self.connection.oauth is not None

    async def refused(self, cause: str) -> Unauthorized:
        cause = self._call.run.masked(cause)
        await persist(partial(self._call.tools.store.write, connections.note_refused, self._linked, cause))
        return Unauthorized(f"The connection {self._linked.resource.name!r} needs authorizing again. {cause}")

    async def accepted(self) -> None:
        # An outage must be waited out here: above, it would repeat the request.
        if self._linked.refusal:
            await persist(partial(self._call.tools.store.write, connections.note_accepted, self._linked))

    async def _access_token(self, client: Client) -> str:
        fields = client.identity(self._secret)
        if client.refresh_token:
            fields["refresh_token"] = self._secret(client.refresh_token)
        elif client.scope:
            fields["scope"] = client.scope
        try:
            tls = await asyncio.to_thread(trusting, None)
            return await self._call.tools.access_tokens.get(client.token_url or "", fields, tls)
        except GrantRefused as error:
            raise await self.refused(str(error)) from None
        except (NoToken, Unavailable) as error:
            raise StepFailed(str(error), "not_processed") from None

    def _secret(self, name: str) -> str:
        resource = self._linked.resource
        try:
            value = self._call.tools.secret(name, resource.project)
        except WrongKey as error:
            raise Unauthorized(str(error)) from None
        if value is None:
            raise Unauthorized(
                f"The connection {resource.name!r} needs the secret {name!r}, which is not set"
            )
        return self._conceal(value.strip())

    def _conceal(self, secret: str) -> str:
        self.concealed.add(secret)
        return self._call.conceal(secret)


async def opened(call: Call, name: str) -> Session:
    linked, project = await call.tools.store.read(connections.find, name), call.run.plan.project
    if linked is None or not linked.resource.serves(project):
        raise StepFailed(f"The project {project!r} has no connection named {name!r}, or its app is gone")
    try:
        return Session(call, linked)
    except ValueError as error:
        raise StepFailed(f"The connection {name!r} cannot be used: {error}") from None
