"""One-time links that set a password: the first admin's, an invitation, or a reset."""

import secrets
import time
from typing import Literal

from sqlalchemy import Connection, delete, insert, select
from typing_extensions import TypedDict

from firelane_api.callers import ADMIN
from firelane_api.context import Context
from firelane_api.errors import Conflict, Gone, unacceptable
from firelane_api.operations.defined import take_turn
from firelane_api.operations.people import accounts, directory, passwords, sessions
from firelane_api.operations.people.accounts import FOUNDER, Account, Address
from firelane_api.operations.people.passwords import NewPassword
from firelane_api.operations.people.sessions import Session
from firelane_contracts import ids
from firelane_contracts.model import Model
from firelane_store import audit
from firelane_store.schema.organization import links, users

Purpose = Literal["setup", "invitation", "reset"]

DAYS: dict[Purpose, int] = {"setup": 1, "invitation": 7, "reset": 1}

_ADMINS_WHO_SIGN_IN = select(users.c.id).where(
    users.c.role == ADMIN, users.c.joined_at.is_not(None), users.c.disabled_at.is_(None)
)


class Link(TypedDict):
    purpose: Purpose
    email: str | None
    """Null in a setup link that has to be told it."""
    role: str


class Acceptance(Model):
    password: NewPassword
    email: Address | None = None
    """Read only by a link that has no address."""


def issue(connection: Connection, public_url: str, purpose: Purpose, user: str | None) -> str:
    """The URL. Any earlier link of theirs is void."""
    token, ends = secrets.token_urlsafe(32), time.time() + DAYS[purpose] * 86_400
    connection.execute(delete(links).where(links.c.user_id == user))
    connection.execute(
        insert(links).values(lookup=ids.lookup(token), purpose=purpose, user_id=user, expires_at=ends)
    )
    return f"{public_url}/{'setup' if purpose == 'setup' else 'invitations'}/{token}"


def awaits_setup(connection: Connection) -> bool:
    return connection.scalar(_ADMINS_WHO_SIGN_IN.limit(1)) is None


def was_issued(connection: Connection, user: str) -> bool:
    """Whether they have a link, expired or not. For a newcomer, no API token can have asked for it."""
    return connection.scalar(select(links.c.lookup).where(links.c.user_id == user)) is not None


def for_setup(connection: Connection, public_url: str) -> str | None:
    """For whoever starts the server, until an admin has signed in. No route leads here."""
    return issue(connection, public_url, "setup", None) if awaits_setup(connection) else None


def for_operator(connection: Connection, public_url: str, name: str) -> str:
    """For whoever has the database. No route leads here either."""
    if name == FOUNDER and (setup := for_setup(connection, public_url)):
        return setup
    return for_reset(connection, public_url, audit.FIRELANE, name)


def for_reset(connection: Connection, public_url: str, actor: str, name: str) -> str:
    take_turn(connection)
    account = accounts.find(connection, name)
    if account.disabled_at:
        raise Conflict(f"{account.name} is disabled.")
    audit.record(connection, actor, time.time(), [audit.Change("reset", "person", account.name)])
    return issue(connection, public_url, purpose_for(account), account.id)


def purpose_for(account: Account) -> Purpose:
    return "invitation" if directory.status(account) == "invited" else "reset"


async def read(context: Context, token: str) -> Link:
    """Uses nothing up, since mail scanners open links."""
    purpose, account = await context.store.read(_holder, token)
    return {"purpose": purpose, "email": account.email, "role": account.role}


async def accept(context: Context, token: str, given: Acceptance) -> Session:
    # First, so that a stranger cannot keep us hashing.
    await read(context, token)
    hashed = await passwords.hashed(given.password)

    def save(connection: Connection) -> Session:
        take_turn(connection)
        now = time.time()
        purpose, account = _holder(connection, token)
        email = account.email or _unclaimed(connection, given.email)
        connection.execute(delete(links).where(links.c.lookup == ids.lookup(token)))
        account = accounts.alter(connection, account, now, password_hash=hashed, email=email)
        accounts.shut_out(connection, account.id)
        audit.record(connection, account.name, now, [audit.Change("set_password", "person", account.name)])
        return sessions.begin(connection, context.parts, account, f"{purpose} link")

    return await context.store.write(save)


def _holder(connection: Connection, token: str) -> tuple[Purpose, Account]:
    valid = select(links).where(links.c.lookup == ids.lookup(token), links.c.expires_at > time.time())
    link = connection.execute(valid).first()
    if link and (link.user_id or awaits_setup(connection)):
        whose = users.c.id == link.user_id if link.user_id else users.c.name == FOUNDER
        if account := connection.execute(select(users).where(whose, users.c.disabled_at.is_(None))).first():
            return link.purpose, account
    raise Gone("This link has been used, has expired or was replaced. Ask an admin for a new one.")


def _unclaimed(connection: Connection, email: str | None) -> str:
    if email is None:
        raise unacceptable("email", "give the address that you will sign in with")
    if accounts.look_up(connection, email):
        raise unacceptable("email", "another person has this address")
    return email
