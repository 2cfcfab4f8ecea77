"""Signing in with a password, signing out, and changing a password."""

import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import TooFast, Unauthenticated, unacceptable
from firelane_api.operations.people import accounts, passwords
from firelane_api.operations.people.accounts import Account
from firelane_api.operations.people.passwords import NewPassword
from firelane_contracts import ids
from firelane_contracts.model import Model
from firelane_platform.service import Parts
from firelane_platform.vault import WrongKey
from firelane_store import audit
from firelane_store.schema.organization import sessions, users

_PERIOD = 15 * 60
_FEW, _MANY = 10, 100
_WRONG = "The address or the password is wrong."


class Visitor(NamedTuple):
    address: str
    browser: str | None = None
    """What an earlier session left in their browser."""


class Session(NamedTuple):
    token: str
    browser: str


class Credentials(Model):
    email: str = Field(max_length=320)
    password: str = Field(max_length=passwords.LONGEST)


class PasswordChange(Model):
    current: str = Field(max_length=passwords.LONGEST)
    password: NewPassword


async def sign_in(context: Context, visitor: Visitor, given: Credentials) -> Session:
    account = await context.store.read(accounts.look_up, given.email)
    async with _counted(context, _budgets(context.parts, visitor, given.email, account)):
        stored = account.password_hash if account and not account.disabled_at else None
        if not await passwords.matches(stored, given.password) or account is None:
            raise Unauthenticated(_WRONG)
    return await context.store.write(_begin_if_unchanged, context.parts, account)


async def sign_out(context: Context, caller: Caller) -> None:
    ended = delete(sessions).where(sessions.c.lookup == caller.credential)
    await context.store.write(lambda connection: connection.execute(ended).close())


async def change_password(context: Context, caller: Caller, change: PasswordChange) -> None:
    """Their other sessions end."""
    caller.must_be_in_person("change a password")
    account = await context.store.read(accounts.find, caller.name)
    async with _counted(context, {f"session {caller.credential}": _FEW}):
        if not await passwords.matches(account.password_hash, change.current):
            raise unacceptable("current", "this is not your present password")
    hashed = await passwords.hashed(change.password)

    def save(connection: Connection) -> None:
        now = time.time()
        _hold_unchanged(connection, account)
        accounts.alter(connection, account, now, password_hash=hashed)
        accounts.shut_out(connection, caller.id, but=caller.credential)
        audit.record(connection, caller.name, now, [audit.Change("change_password", "person", caller.name)])

    await context.store.write(save)


def begin(connection: Connection, parts: Parts, account: Account, method: str) -> Session:
    """For someone who has just shown who they are."""
    now, token = time.time(), secrets.token_urlsafe(32)
    connection.execute(delete(sessions).where(sessions.c.user_id == account.id, sessions.c.expires_at < now))
    ends = now + parts.settings.session_days * 86_400
    connection.execute(insert(sessions).values(lookup=ids.lookup(token), user_id=account.id, expires_at=ends))
    if not account.joined_at:
        accounts.alter(connection, account, now, joined_at=now)
    audit.record(
        connection, account.name, now, [audit.Change("sign_in", "person", account.name, {"by": method})]
    )
    return Session(token, parts.vault.seal(f"browser {account.id} {secrets.token_hex(8)}"))


def _begin_if_unchanged(connection: Connection, parts: Parts, account: Account) -> Session:
    _hold_unchanged(connection, account)
    return begin(connection, parts, account, "password")


def _hold_unchanged(connection: Connection, account: Account) -> None:
    """The password may have been changed, or the person disabled, while it was being checked."""
    present = connection.execute(select(users).where(users.c.id == account.id).with_for_update()).one()
    if present.password_hash != account.password_hash or present.disabled_at:
        raise Unauthenticated(_WRONG)


def _budgets(parts: Parts, visitor: Visitor, typed: str, account: Account | None) -> dict[str, int]:
    """A browser that has signed in before has its own, which no stranger can use up."""
    with contextlib.suppress(WrongKey):
        browser = parts.vault.open_once(visitor.browser or "")
        if account and browser.startswith(f"browser {account.id} "):
            return {browser: _FEW}
    name = ids.lookup(typed.strip().lower())
    return {f"pair {name} {visitor.address}": _FEW, f"from {visitor.address}": _MANY, f"as {name}": _MANY}


@contextlib.asynccontextmanager
async def _counted(context: Context, budgets: dict[str, int]) -> AsyncIterator[None]:
    """An attempt is paid for first, so that parallel guesses gain nothing. Only a wrong one stays paid."""
    coordination = context.parts.coordination
    async with contextlib.AsyncExitStack() as refunds:
        for name, limit in budgets.items():
            quota = await coordination.take(f"sign-in {name}", limit, _PERIOD)
            if not quota.allowed:
                message = f"Too many wrong passwords. Try again in {quota.reset_in // 60 + 1:.0f} min."
                raise TooFast(message, retry_after=quota.reset_in)
            refunds.push_async_callback(coordination.give_back, f"sign-in {name}", _PERIOD)
        if_right = refunds.pop_all()
    yield
    await if_right.aclose()
