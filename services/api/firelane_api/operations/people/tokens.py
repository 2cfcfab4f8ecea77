"""API tokens, of which only a hash is kept. Each acts as its person, though never in person."""

import secrets
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select, update
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, NotFound, Unauthenticated
from firelane_api.operations.defined import take_turn
from firelane_api.operations.forms import Time, time_of
from firelane_api.operations.paging import Page, Window
from firelane_api.operations.people import accounts
from firelane_contracts import ids
from firelane_contracts.model import Model, Name
from firelane_contracts.moments import rfc3339
from firelane_contracts.quantities import Duration
from firelane_platform.database.sql import among
from firelane_store import audit
from firelane_store.schema.organization import api_tokens

CONFIGURED = "FIRELANE_ADMIN_TOKEN"

_MOST = 100


class NewToken(Model):
    name: Name
    expires_in: Duration | None = None
    """Default: never. A token that is made with a token ends no later than that one."""


class Token(TypedDict):
    name: str
    created_at: Time
    last_used_at: Time | None
    """To the minute."""
    expires_at: Time | None


class MintedToken(Token):
    token: str
    """Shown this once."""


async def create(context: Context, caller: Caller, new: NewToken) -> MintedToken:
    token = f"fl_{secrets.token_urlsafe(32)}"
    made = await context.store.write(_create, caller, new, ids.lookup(token))
    return {**made, "token": token}


async def listed(context: Context, caller: Caller, window: Window, person: str | None = None) -> Page[Token]:
    def read(connection: Connection) -> Page[Token]:
        query = select(api_tokens).where(_held_by(connection, caller, person))
        rows, cursor = window.by_name(connection, query, api_tokens.c.name)
        return {"items": [_token(row) for row in rows], "next_cursor": cursor}

    return await context.store.read(read)


async def revoke(context: Context, caller: Caller, name: str, person: str | None = None) -> Token:
    configured = context.parts.settings.admin_token

    def remove(connection: Connection) -> Token:
        take_turn(connection)
        gone = delete(api_tokens).where(_held_by(connection, caller, person), api_tokens.c.name == name)
        row = connection.execute(gone.returning(api_tokens)).first()
        if row is None:
            raise NotFound("token", name)
        if configured and row.lookup == ids.lookup(configured.get_secret_value().strip()):
            raise Conflict(
                f"The next start would bring this token back. Change {CONFIGURED}, or delete"
                " admin-token from the data folder, and start Firelane again."
            )
        # A script rotates its token by making a new one, and revoking the old one with that.
        successor = (api_tokens.c.lookup == caller.credential) & (api_tokens.c.made_with == row.lookup)
        connection.execute(update(api_tokens).where(successor).values(made_with=row.made_with))
        names = [name, *revoke_made_with(connection, [row.lookup])]
        changes = [audit.Change("revoke", "token", one, {"of": person or caller.name}) for one in names]
        audit.record(connection, caller.name, time.time(), changes)
        return _token(row)

    return await context.change(remove)


def revoke_made_with(connection: Connection, lookups: list[str]) -> list[str]:
    """Their names. Whoever stole a token may have made more with it, and more with those."""
    names: list[str] = []
    while lookups:
        gone = delete(api_tokens).where(among(api_tokens.c.made_with, lookups))
        rows = connection.execute(gone.returning(*api_tokens.c["lookup", "name"])).all()
        lookups = [row.lookup for row in rows]
        names += [row.name for row in rows]
    return names


def _held_by(connection: Connection, caller: Caller, person: str | None) -> ColumnElement[bool]:
    if person in (None, caller.name):
        return api_tokens.c.user_id == caller.id
    caller.must_be_admin("see or revoke another person's tokens")
    holder: str = accounts.find(connection, person or "").id
    return api_tokens.c.user_id == holder


def _create(connection: Connection, caller: Caller, new: NewToken, lookup: str) -> Token:
    take_turn(connection)
    now = time.time()
    held = connection.execute(select(api_tokens).where(api_tokens.c.user_id == caller.id)).all()
    if new.name in (CONFIGURED, *(token.name for token in held)):
        raise Conflict(f"The name {new.name!r} is taken among your tokens.")
    if len(held) >= _MOST:
        raise Conflict(f"One person may have {_MOST} tokens. Revoke one first.")
    maker = next((token for token in held if token.lookup == caller.credential), None)
    # Callers are remembered for a moment, which must not be enough to outlive a revocation.
    if maker is None and not caller.in_person:
        raise Unauthenticated("The API token is not valid.")
    ends = [maker.expires_at] if maker and maker.expires_at else []
    ends += [now + new.expires_in.seconds] if new.expires_in else []
    values = {"lookup": lookup, "user_id": caller.id, "name": new.name, "expires_at": min(ends, default=None)}
    values["made_with"] = maker.lookup if maker else None
    audit.record(connection, caller.name, now, [audit.Change("create", "token", new.name)])
    return _token(
        connection.execute(insert(api_tokens).values(**values, created_at=now).returning(api_tokens)).one()
    )


def _token(row: Row[*tuple[Any, ...]]) -> Token:
    return {
        "name": row.name,
        "created_at": rfc3339(row.created_at),
        "last_used_at": time_of(row.last_used_at),
        "expires_at": time_of(row.expires_at),
    }
